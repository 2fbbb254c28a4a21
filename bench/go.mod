module github.com/collage/collage/bench

go 1.26.0

require (
	github.com/collage/collage v0.0.0
	golang.org/x/sys v0.50.0
)

require (
	github.com/google/uuid v1.6.0 // indirect
	github.com/vmihailenco/msgpack/v5 v5.4.1 // indirect
	github.com/vmihailenco/tagparser/v2 v2.0.0 // indirect
	golang.org/x/net v0.64.0 // indirect
)

replace github.com/collage/collage => ../
