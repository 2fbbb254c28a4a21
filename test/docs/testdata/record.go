package main

import "os"

var file *os.File
