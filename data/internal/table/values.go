package table

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Values is a run of numbers that stays in Bytes for as long as they all fit.
type Values struct {
	Bytes  []uint8
	Floats []float32
}

// Add appends a number.
func (v *Values) Add(x float32) {
	if v.Floats == nil && 0 <= x && x <= 255 && float32(uint8(x)) == x {
		v.Bytes = append(v.Bytes, uint8(x))
		return
	}
	v.Widen()
	v.Floats = append(v.Floats, x)
}

// Widen moves the numbers to Floats.
func (v *Values) Widen() {
	if v.Floats != nil {
		return
	}
	v.Floats = make([]float32, len(v.Bytes), cap(v.Bytes))
	for i, b := range v.Bytes {
		v.Floats[i] = float32(b)
	}
	v.Bytes = nil
}

func (v *Values) at(i int) float32 {
	if v.Floats != nil {
		return v.Floats[i]
	}
	return float32(v.Bytes[i])
}

// Finite reports whether float32 can hold x.
func Finite(x float64) bool { return math.Abs(x) <= math.MaxFloat32 }

// Categories is a column of labels or clients.
type Categories struct {
	// Names holds the different values, and IDs each row's position in Names.
	Names []string
	IDs   []int32
	index map[string]int32
}

// Add appends a row, and reports whether it is the first with that name.
func (c *Categories) Add(name string) (first bool) {
	id, first := c.Number(name)
	c.IDs = append(c.IDs, id)
	return first
}

// Number returns a name's position in Names, and whether it had to be added.
func (c *Categories) Number(name string) (id int32, added bool) {
	id, known := c.index[name]
	if !known {
		if c.index == nil {
			c.index = map[string]int32{}
		}
		id, name = int32(len(c.Names)), strings.Clone(name)
		c.index[name], c.Names = id, append(c.Names, name)
	}
	return id, !known
}

// Sorted returns the column with its names in order: by value if all are
// numbers, and otherwise by the alphabet.
func (c Categories) Sorted() Categories {
	type key struct {
		number      float64
		lower, name string
		id          int
	}
	keys, numeric := make([]key, len(c.Names)), true
	for id, name := range c.Names {
		number, err := strconv.ParseFloat(name, 64)
		keys[id], numeric = key{number, strings.ToLower(name), name, id}, numeric && err == nil
	}
	slices.SortFunc(keys, func(a, b key) int {
		if numeric && a.number != b.number {
			return cmp.Compare(a.number, b.number)
		}
		return cmp.Or(cmp.Compare(a.lower, b.lower), cmp.Compare(a.name, b.name))
	})
	sorted, rank := Categories{IDs: slices.Clone(c.IDs)}, make([]int32, len(keys))
	for i, k := range keys {
		sorted.Names, rank[k.id] = append(sorted.Names, k.name), int32(i)
	}
	for i, id := range sorted.IDs {
		sorted.IDs[i] = rank[id]
	}
	return sorted
}

// Canonical returns one spelling for names that differ in how their letters are
// encoded or spaced.
func Canonical(name string) string { return strings.Join(strings.Fields(norm.NFKC.String(name)), " ") }

// ClassName returns how a numeric label is written, or false if it is not a
// whole number.
func ClassName(x float64) (string, bool) {
	return strconv.FormatInt(int64(x), 10), x == math.Trunc(x) && math.Abs(x) < 1<<53
}

// Spell returns one spelling for a label, which may be a number with that decimal
// mark.
func Spell(label string, mark byte) string {
	label = Canonical(label)
	if x, ok := parse(label, mark); ok {
		if name, whole := ClassName(x); whole {
			return name
		}
	}
	return label
}
