package main

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"image/jpeg"
	"log"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/internal/webguard"
)

//go:embed page
var page embed.FS

const maxConnections = 64

// serve shows the wall at an address. Without a host, that is on loopback.
func serve(address string, d *director) (*http.Server, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, fmt.Errorf("-http: %w; want host:port, as in 127.0.0.1:8080", err)
	}
	if host == "" {
		host = "127.0.0.1"
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("-http: %w", err)
	}
	if bound, ok := listener.Addr().(*net.TCPAddr); ok && !bound.IP.IsLoopback() {
		log.Print("the page has no password: whoever can reach it can see and turn the model")
	}
	server := &http.Server{
		Handler:      webguard.Handler(host, routes(d)),
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
	}
	go func() { _ = server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	fmt.Printf("watch the wall at http://%s/ (Ctrl-C ends it)\n", listener.Addr())
	return server, nil
}

// routes ignores errors from writing: they mean that the browser has gone.
func routes(d *director) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /page/", http.FileServerFS(page))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, page, "page/wall.html")
	})
	mux.HandleFunc("GET /figures", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(d.monitor.figures(time.Now().Add(-2 * time.Second)))
	})
	// Each request has one frame captured, so a slow browser gets fewer
	// pictures, and a wall that nobody watches sends none.
	mux.HandleFunc("GET /picture", func(w http.ResponseWriter, r *http.Request) {
		after, err := strconv.ParseUint(r.FormValue("after"), 10, 64)
		if err != nil {
			http.Error(w, "want ?after=FRAME, with 0 for the first picture", http.StatusBadRequest)
			return
		}
		d.monitor.watched.Store(true)
		ctx, cancel := context.WithTimeout(r.Context(), time.Second)
		defer cancel()
		p := d.monitor.pictureAfter(ctx, after)
		if p == nil {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		img, _ := p.join()
		w.Header().Set("Content-Type", "image/jpeg")
		w.Header().Set("Wall-Frame", strconv.FormatUint(p.frame, 10))
		_ = jpeg.Encode(w, img, &jpeg.Options{Quality: 92})
	})
	mux.HandleFunc("POST /turn", func(w http.ResponseWriter, r *http.Request) {
		var by raster.Camera
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1024)).Decode(&by)
		if err != nil || max(math.Abs(by.Yaw), math.Abs(by.Pitch)) > 1000 {
			http.Error(w, `want radians up to 1000, as in {"Yaw": 0.1, "Pitch": 0}`, http.StatusBadRequest)
			return
		}
		d.turn(by)
		w.WriteHeader(http.StatusNoContent)
	})
	return mux
}
