package main

import "testing"

var t *testing.T
