package main

func Example() {
	main()
	// Output:
	// SELECT item, max(price) AS best FROM bid [TUMBLE 1 MINUTE] GROUP BY item
	//   needs Scan bid (item, price)
	//   gives item INT
	//   gives best DECIMAL
	// SELECT item, count(*) AS bids FROM bid GROUP BY item
	//   refused: Aggregate would keep one row for each item, without bound
	// SELECT prize FROM bid
	//   refused: at column 8, unknown column prize; did you mean price?
}
