package main

func Example() {
	main()
	// Output:
	// 1 hello
	// 2 hello, wall
}
