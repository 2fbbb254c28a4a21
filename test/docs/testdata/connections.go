package main

import "github.com/collage/collage/connection"

var (
	client   connection.Connection
	listener connection.Listener
)
