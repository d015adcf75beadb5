package dp_test

import (
	"fmt"
	"log"

	"github.com/gauntlet/gauntlet/dp"
)

func ExampleAccountant() {
	var a dp.Accountant
	if err := a.Spend(dp.SampledGaussian{SamplingRate: 0.04, NoiseMultiplier: 1.5}, 2250); err != nil {
		log.Fatal(err)
	}
	g, err := a.Guarantee(1e-5)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("ε = %.2f\n", g.Epsilon)
	// Output: ε = 6.77
}
