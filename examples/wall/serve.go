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
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/collage/collage/examples/internal/raster"
	"github.com/collage/collage/internal/webguard"
)

//go:embed page
var page embed.FS

const maxConnections = 64

// usualAddress is fixed, so that a page that is open finds the next run.
const usualAddress = "127.0.0.1:7421"

// A pageServer shows the wall while its application leads, so that a standby on the same host can take its address.
type pageServer struct {
	host, port string
	anyPort    bool         // will do if that one is in use
	listener   net.Listener // until it is used
}

// newPageServer takes an address that is on loopback if it has no host. With now, it fails if that is in use.
func newPageServer(o *options, now bool) (*pageServer, error) {
	host, port, err := webguard.Split(o.http)
	if err != nil {
		return nil, fmt.Errorf("-http: %w", err)
	}
	p := &pageServer{host: host, port: port, anyPort: !o.given["http"]}
	if now {
		err = p.listen(p.anyPort)
	}
	return p, err
}

func (p *pageServer) listen(anyPort bool) (err error) {
	if p.listener, err = webguard.Listen(p.host, p.port, anyPort); err != nil {
		return fmt.Errorf("-http: %w", err)
	}
	_, p.port, _ = net.SplitHostPort(p.listener.Addr().String())
	return nil
}

// start serves as soon as the address is free, and until stop is called.
func (p *pageServer) start(d *director) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for tries, tick := 1, time.Tick(100*time.Millisecond); p.listener == nil; tries++ {
			if err := p.listen(p.anyPort && tries >= 10); err != nil {
				if tries == 10 {
					log.Printf("%v; waiting for the address", err)
				}
				if <-tick; ctx.Err() != nil {
					return
				}
			}
		}
		p.serve(ctx, d)
		p.listener = nil
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (p *pageServer) serve(ctx context.Context, d *director) {
	if bound, ok := p.listener.Addr().(*net.TCPAddr); ok && !bound.IP.IsLoopback() {
		log.Print("the page has no password: whoever can reach it can see and turn the model")
	}
	server := &http.Server{
		Handler:      webguard.Handler(p.host, routes(d)),
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 30 * time.Second,
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	d.monitor.print(fmt.Sprintf("watch the wall at http://%s/ (Ctrl-C ends it)\n", p.listener.Addr()))
	_ = server.Serve(netutil.LimitListener(p.listener, maxConnections))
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
