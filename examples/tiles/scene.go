package main

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/collage/collage/examples/internal/trace"
	"github.com/collage/collage/examples/internal/vec"
)

// members are a scene's parts by name: a *trace.Camera, a *trace.Light and any number of *trace.Sphere.
type members map[string]any

var beadColors = []vec.V{
	{X: 0.85, Y: 0.04, Z: 0.03}, {X: 0.95, Y: 0.3, Z: 0.02}, {X: 0.9, Y: 0.7, Z: 0.04},
	{X: 0.1, Y: 0.55, Z: 0.08}, {X: 0.02, Y: 0.5, Z: 0.55}, {X: 0.03, Y: 0.14, Z: 0.8},
	{X: 0.4, Y: 0.05, Z: 0.65}, {X: 0.85, Y: 0.1, Z: 0.35}, {X: 0.85, Y: 0.85, Z: 0.8},
}

// membersAt is the script. In each frame the camera moves on, and in the ring of
// beads the oldest is removed and a new one is added.
func membersAt(frame int) members {
	eye := vec.Turntable(0.1*float64(frame), 0)
	m := members{
		"camera": &trace.Camera{Eye: eye.Apply(vec.V{Y: 2.4, Z: 8.8}), Target: vec.V{Y: 0.5}},
		"light":  &trace.Light{Center: vec.V{X: -8, Y: 9, Z: 3}, Radius: 1.6, Color: vec.V{X: 1.5, Y: 1.3, Z: 1.05}},
		"chrome": onFloor(vec.V{X: -0.7, Z: -0.2}, 1.15, vec.V{X: 0.85, Y: 0.87, Z: 0.9}, true),
		"gold":   onFloor(vec.V{X: 1.3, Z: 0}, 0.75, vec.V{X: 0.95, Y: 0.62, Z: 0.18}, true),
	}
	const places = 11
	for i := frame; i < frame+places-1; i++ {
		turn := vec.Turntable(2*math.Pi*(float64(i%places)-1.4)/places, 0)
		radius := 0.3 + 0.07*float32(i%3)
		m[fmt.Sprint("bead-", i)] = onFloor(turn.Apply(vec.V{Z: 2.9}), radius, beadColors[i%len(beadColors)], false)
	}
	return m
}

func onFloor(at vec.V, radius float32, color vec.V, metal bool) *trace.Sphere {
	at.Y = radius
	return &trace.Sphere{Center: at, Radius: radius, Color: color, Metal: metal}
}

// newMember gives a worker the empty value for a member that the application has added.
func newMember(name string) any {
	switch name {
	case "camera":
		return new(trace.Camera)
	case "light":
		return new(trace.Light)
	}
	return new(trace.Sphere)
}

// scene puts the members together, in an order that is the same in every process.
func (m members) scene() *trace.Scene {
	var s trace.Scene
	for _, name := range slices.Sorted(maps.Keys(m)) {
		switch member := m[name].(type) {
		case *trace.Camera:
			s.Camera = *member
		case *trace.Light:
			s.Light = *member
		case *trace.Sphere:
			s.Spheres = append(s.Spheres, *member)
		}
	}
	return &s
}
