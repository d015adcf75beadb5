package data

import (
	"slices"

	"github.com/gauntlet/gauntlet/data/internal/table"
)

// fill completes a set that has its shape from a training part and a test part,
// or from one part that it splits. White is as for normalize.
func (s *Set) fill(parts []*table.Table, path string, o Options, white float64) error {
	labels, err := s.classify(parts, path, o)
	if err != nil {
		return err
	}
	clients := merge(parts, func(t *table.Table) table.Categories { return t.Clients })
	floats := slices.ContainsFunc(parts, func(t *table.Table) bool { return t.Floats != nil })
	for i, t := range parts {
		if floats {
			t.Widen()
		}
		part, n := Samples{Bytes: t.Bytes, Floats: t.Floats}, len(t.Labels.IDs)
		part.Labels, labels = labels[:n:n], labels[n:]
		if t.Clients.IDs != nil {
			part.Owners, clients.IDs = clients.IDs[:n:n], clients.IDs[n:]
		}
		if *[]*Samples{&s.Train, &s.Test}[i], err = part.withoutStrays(path, o); err != nil {
			return err
		}
	}
	switch {
	case len(parts) > 1:
		err = o.refuseSplit(path)
	case o.Private && s.Train.Owners != nil:
		err = s.holdOutByClient(o, clients.Names)
	default:
		// Without natural clients there is nobody whose rows could be kept apart.
		if s.Train.Owners != nil {
			s.detectUnlessPrivate("the test part", o)
		}
		err = s.holdOut(o, tableTestShare)
	}
	if err != nil {
		return err
	}
	if err := s.settleOwners(o); err != nil {
		return err
	}
	trained := make([]bool, s.Classes)
	for _, label := range s.Train.Labels {
		trained[label] = true
	}
	if i := slices.IndexFunc(s.Test.Labels, func(label int32) bool { return !trained[label] }); i >= 0 {
		notice(o.Log, "%s: the class %.40q is only in the test part", path, s.ClassNames[s.Test.Labels[i]])
	}
	s.normalize(o.Normalize, white)
	s.digest()
	return nil
}

// detectUnlessPrivate records what [Options.Private] would settle. Undeclared
// classes are recorded already, and a run that declares them sets that option.
func (s *Set) detectUnlessPrivate(what string, o Options) {
	if !o.Private && len(o.Classes) > 0 {
		s.detect(what, "load it with data.Options.Private")
	}
}

// merge numbers the names of one column of all the parts in order.
func merge(parts []*table.Table, column func(*table.Table) table.Categories) table.Categories {
	var all table.Categories
	for _, t := range parts {
		// Names that no row uses count too, as in one-hot labels.
		c := column(t)
		ids := make([]int32, len(c.Names))
		for id, name := range c.Names {
			ids[id], _ = all.Number(name)
		}
		for _, id := range c.IDs {
			all.IDs = append(all.IDs, ids[id])
		}
	}
	return all.Sorted()
}
