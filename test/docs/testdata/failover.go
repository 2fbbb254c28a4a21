package main

var draw, present, showTestPattern func()
