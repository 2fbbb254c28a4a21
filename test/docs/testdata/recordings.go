package main

import "os"

var (
	file  *os.File
	scene struct{ Title string }
)
