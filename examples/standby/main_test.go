package main

func Example() {
	main()
	// Output:
	// the tile shows frames from app
	// app has gone
	// the tile has shown 100 more frames, and has never gone back: true
}
