package synthetic_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/gauntlet/gauntlet/dp/symbolic"
	"github.com/gauntlet/gauntlet/dp/synthetic"
)

func Example() {
	ctx := context.Background()
	space, err := symbolic.Alphabet([]string{"triage", "ward", "home"})
	if err != nil {
		log.Fatal(err)
	}
	visit, _ := space.Encode([]string{"triage", "ward", "home"})
	chain, err := synthetic.Learn(ctx, space, slices.Repeat([]symbolic.Word{visit}, 5000), synthetic.Options{Epsilon: 1})
	if err != nil {
		log.Fatal(err)
	}
	released, err := chain.Sample(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("about %.0f thousand new cases\n", float64(len(released))/1000)
	// Output: about 5 thousand new cases
}
