package symbolfile

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/gauntlet/gauntlet/internal/fault"
)

// xesReader follows the elements log, trace and event, and their own attributes.
type xesReader struct {
	caseKey, activityKey, timeKey string
	clock                         *clock
	// grouped says that the user named the case's key, so a trace may be a part of a case.
	grouped bool
	visit   func(Event) error

	// path has the names of the open elements.
	path []string
	// A trace's events wait for its end, since its name may come last.
	name   string
	events []Event
	traces int
	closed bool
}

func (f Format) eachInXES(text io.Reader, visit func(Event) error) error {
	x := &xesReader{
		caseKey: strings.TrimPrefix(cmp.Or(f.Case, caseNames[0]), "case:"), activityKey: cmp.Or(f.Activity, activityNames[0]),
		timeKey: cmp.Or(f.Time, timeNames[0]), clock: newClock(f.DateOrder), visit: visit,
		grouped: f.Case != "",
	}
	source := &watchedReader{Reader: text}
	decoder := xml.NewDecoder(source)
	decoder.CharsetReader = decodeCharset
	for {
		token, err := decoder.RawToken()
		line, _ := decoder.InputPos()
		switch token := token.(type) {
		case xml.StartElement:
			err = x.start(token, line)
		case xml.EndElement:
			err = x.end(token, line)
		case nil:
			if errors.Is(err, io.EOF) && x.closed && len(x.path) == 0 {
				return nil
			}
			err = cmp.Or(source.failure, malformedXES(line)) // The decoder's own errors quote the file.
		}
		if err != nil {
			return err
		}
	}
}

func malformedXES(line int) error {
	return fault.Inputf("line %d: the file is not well-formed XES, or is cut short", line)
}

// watchedReader keeps a failure to read apart from faults in what was read.
type watchedReader struct {
	io.Reader
	failure error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

func decodeCharset(label string, r io.Reader) (io.Reader, error) {
	if strings.HasPrefix(strings.ToLower(label), "utf-16") {
		return r, nil // Its byte-order mark has seen to it.
	}
	encoding, err := htmlindex.Get(label)
	if err != nil {
		return nil, err
	}
	return encoding.NewDecoder().Reader(r), nil
}

func (x *xesReader) start(element xml.StartElement, line int) error {
	x.path = append(x.path, element.Name.Local)
	var key, value string
	for _, a := range element.Attr {
		switch a.Name.Local {
		case "key":
			key = a.Value
		case "value":
			value = strings.TrimSpace(a.Value)
		}
	}
	switch depth := len(x.path); {
	case depth == 1 && x.path[0] != "log":
		return malformedXES(line)
	case depth < 3 || x.path[1] != "trace":
	case depth == 3 && x.path[2] == "event":
		x.events = append(x.events, Event{Line: line})
	case depth == 3 && strings.EqualFold(key, x.caseKey):
		x.name = value
	case depth == 4 && x.path[2] == "event" && strings.EqualFold(key, x.activityKey):
		x.events[len(x.events)-1].Symbol = value
	case depth == 4 && x.path[2] == "event" && strings.EqualFold(key, x.timeKey):
		return x.clock.stamp(&x.events[len(x.events)-1], value)
	}
	return nil
}

func (x *xesReader) end(element xml.EndElement, line int) error {
	last := len(x.path) - 1
	if last < 0 || x.path[last] != element.Name.Local {
		return malformedXES(line)
	}
	if x.path, x.closed = x.path[:last], last == 0; last != 1 || element.Name.Local != "trace" {
		return nil
	}
	x.traces++
	// No name that was read ends in a space, so a made-up one can never join two cases.
	name := cmp.Or(x.name, "trace "+strconv.Itoa(x.traces)+" ")
	for _, e := range x.events {
		// Nobody knows whose trace this is, so its symbols count as unknown.
		if e.Case = name; x.grouped && x.name == "" {
			e.Symbol = ""
		}
		if err := x.visit(e); err != nil {
			return err
		}
	}
	x.name, x.events = "", x.events[:0]
	return nil
}
