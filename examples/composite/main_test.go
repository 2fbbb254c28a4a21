package main

func Example() {
	main()
	// Output: 20 of 20 frames equal the picture of the whole model
}
