package main

import "github.com/collage/collage/object"

var master *object.Master
