package main

func Example() {
	main()
	// Output: 4 tiles together show frame 30: true
}
