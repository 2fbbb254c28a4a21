package connection_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log"

	"github.com/collage/collage/connection"
)

// A server handles all its clients on one goroutine, over TLS.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	ctx := context.Background()
	cfg := connection.Config{Secret: rand.Text() + rand.Text()}

	listener, err := connection.Listen(ctx, "tcp://127.0.0.1:0", cfg)
	check(err)
	set := connection.NewSet()
	defer set.Close()
	check(set.AddListener(listener))

	client, err := connection.Dial(ctx, listener.Description().String(), cfg)
	check(err)
	_, err = client.Write([]byte("hello"))
	check(err)
	check(client.Close())

	for {
		event, err := set.Select(ctx)
		check(err)
		fmt.Printf("%v %q\n", event.Kind, event.Data)
		if event.Kind == connection.Disconnected {
			return
		}
	}
	// Output:
	// Connected ""
	// Data "hello"
	// Disconnected ""
}

func ExampleParse() {
	d, err := connection.Parse("TCPIP#102400#render1#eth0#4242##")
	fmt.Println(d, err)
	_, err = connection.Parse("render1:42x")
	fmt.Println(err)
	// Output:
	// tcp://render1:4242?bandwidth=100MiB&interface=eth0 <nil>
	// bad address "render1:42x": port "42x" is not a number from 0 to 65535 (a good one: tcp://host:4242)
}
