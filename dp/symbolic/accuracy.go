package symbolic

import (
	"context"
	"math"
)

// Accuracy describes the error of a release before it is made: the number of
// symbols that will differ from the input, over all the words. It
// depends on the secret words, and must not be released.
type Accuracy struct {
	// Symbols is the total length of the words.
	Symbols int
	// Mean and Variance are exact.
	Mean, Variance float64
	// PublishedBound is the upper bound on Mean of Chen et al., which may be
	// far above Symbols, or +Inf. It exists only for the offline mechanism on a
	// chain, and is NaN for the others.
	PublishedBound float64

	// The error is a sum of independent parts: symbols of free words, or whole
	// paths. These are the largest of their lengths and the sum of the squares.
	widest, squares float64
}

// Radius returns a distance r such that the error is within r of its mean with
// probability at least 1 − risk, for 0 < risk < 1. It is the best of the
// inequalities of Chebyshev, Hoeffding and Bernstein.
func (a Accuracy) Radius(risk float64) float64 {
	exponent := math.Ln2 - math.Log(risk)
	skew := a.widest * exponent / 3
	return min(math.Sqrt(a.Variance/risk), math.Sqrt(a.squares*exponent/2),
		skew+math.Sqrt(skew*skew+2*a.Variance*exponent))
}

// Accuracy predicts the error of privatizing the words, in time proportional
// to their length times the chain's edges.
func (m *Mechanism) Accuracy(ctx context.Context, words []Word) (Accuracy, error) {
	if err := m.checkAll(words); err != nil {
		return Accuracy{}, err
	}
	var a Accuracy
	if !m.looksAhead() {
		a.PublishedBound = math.NaN()
	}
	for _, x := range words {
		a.Symbols += len(x)
		if sized := m.forLength(len(x)); m.space.free {
			sized.addFreeWord(&a, x)
		} else if err := sized.addPath(ctx, &a, x); err != nil {
			return Accuracy{}, err
		}
	}
	return a, nil
}

// addFreeWord adds a binomial error, and the unknown symbols, which always change.
func (m *Mechanism) addFreeWord(a *Accuracy, x Word) {
	known, p := float64(len(x)-x.Unknowns()), m.changeChance(len(m.space.symbols))
	a.Mean += float64(x.Unknowns()) + known*p
	a.Variance += known * p * (1 - p)
	a.widest, a.squares = 1, a.squares+known
}

type moments struct{ mean, variance float64 }

// addPath carries the moments of the error still to come back to the start, by
// the laws of total expectation and total variance.
func (m *Mechanism) addPath(ctx context.Context, a *Accuracy, x Word) error {
	rows := [2][]moments{make([]moments, len(m.space.next)), make([]moments, len(m.space.next))}
	logTotal, err := m.sweep(ctx, x, func(t int, state int32, chances []float64) {
		later, next := rows[(t+1)%2], m.space.next[state]
		var now moments
		for i, j := range next {
			now.mean += chances[i] * (float64(mismatch(j, x[t])) + later[j].mean)
		}
		for i, j := range next {
			gap := float64(mismatch(j, x[t])) + later[j].mean - now.mean
			now.variance += chances[i] * (gap*gap + later[j].variance)
		}
		rows[t%2][state] = now
	})
	n, whole := float64(len(x)), rows[0][m.space.start()]
	a.Mean += whole.mean
	a.Variance += whole.variance
	a.widest = max(a.widest, n)
	a.squares += n * n
	if m.looksAhead() {
		a.PublishedBound += m.publishedBound(n, logTotal)
	}
	return err
}

// publishedBound is nNB(1+NB)^(n−1)/Z, where N is the largest number of
// successors, B the weight of a mismatch and Z the normalizer.
func (m *Mechanism) publishedBound(n, logTotal float64) float64 {
	most := 0.0
	for _, next := range m.space.next {
		most = max(most, float64(len(next)))
	}
	return math.Exp(math.Log(n*most) - m.penalty + (n-1)*math.Log1p(most*m.weight) - logTotal)
}
