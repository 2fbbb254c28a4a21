package gateway

import (
	"io/fs"
	"net/http"
	"path"
	"strings"
)

// servePage lists no directory, and serves no file whose name or directory begins with a dot.
func (g *Gateway) servePage(w http.ResponseWriter, r *http.Request) {
	name := path.Join(".", r.URL.Path)
	index := path.Join(name, "index.html")
	isPage := func(name string) bool {
		if g.Pages == nil || strings.Contains(r.URL.Path, "/.") {
			return false
		}
		info, err := fs.Stat(g.Pages, name)
		return err == nil && info.Mode().IsRegular()
	}
	switch {
	case isPage(name):
		http.ServeFileFS(w, r, g.Pages, name)
	case !isPage(index):
		refuse(w, failf(http.StatusNotFound, "there is no page %.100q; /objects lists the objects", r.URL.Path))
	case strings.HasSuffix(r.URL.Path, "/"):
		http.ServeFileFS(w, r, g.Pages, index)
	default: // or the page's relative links would miss
		http.Redirect(w, r, r.URL.EscapedPath()+"/", http.StatusFound)
	}
}
