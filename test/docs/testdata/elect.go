package main

import "github.com/collage/collage/object"

var replica *object.Replica
