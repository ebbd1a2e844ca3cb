package main

func Example() {
	main()
	// Output:
	// 09:00:20 block 192.0.2.7
	// 09:01:20 block 192.0.2.9
	// 9 attempts seen
}
