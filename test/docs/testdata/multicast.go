package main

var scene []byte
