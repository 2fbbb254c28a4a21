package co_test

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/collage/collage/co"
)

func ExampleNode_MetricsHandler() {
	node, err := co.Start(context.Background(), co.Config{Labels: map[string]string{"rack": "left"}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	mux := http.NewServeMux()
	mux.Handle("GET /metrics", node.MetricsHandler())
	server := httptest.NewServer(mux) // a program would call http.ListenAndServe
	defer server.Close()

	response, err := server.Client().Get(server.URL + "/metrics")
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "collage_peers_lost") || strings.HasPrefix(line, "collage_node_label") {
			fmt.Println(line)
		}
	}
	// Output:
	// collage_node_label_info{key="rack",value="left"} 1
	// collage_peers_lost_total 0
}
