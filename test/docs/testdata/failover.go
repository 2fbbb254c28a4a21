package main

var draw func(Camera)
