package data

import (
	"cmp"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/gauntlet/gauntlet/internal/setting"
)

// Options says where a data set is and how to read it. A zero value stands for
// the default. Setting an option that the data set does not use is an error.
// docs/data.md lists which uses which.
type Options struct {
	// Dir is the folder, file or archive that holds the data. Without one, sets
	// that have a published checksum are downloaded once into [CacheDir].
	Dir string `yaml:"dir"`
	// Public declares that the samples are no secret. A benchmark that is known by
	// its checksum needs no such declaration.
	Public bool `yaml:"public,omitempty"`
	// Split is EMNIST's: balanced, byclass, bymerge, digits, letters or mnist.
	Split string `yaml:"split,omitempty"`
	// Normalize is "standard" for mean 0 and deviation 1, or "none", which leaves
	// a table's values as they are and gives pixels from 0 to 1.
	Normalize string `yaml:"normalize,omitempty"`
	// White is the value of a white pixel in an array of images.
	White float64 `yaml:"white,omitempty"`
	// Classes lists the labels of a table or an array, in the order of the model's
	// outputs. Samples with any other label are left out.
	Classes []string `yaml:"classes,omitempty,flow"`

	// TestShare is the part that is held out when the files have no test part.
	TestShare float64 `yaml:"test_share,omitempty"`
	// SplitSeed picks the rows that are held out. It is apart from a run's seed,
	// so that runs with different seeds are tested on the same rows.
	SplitSeed uint64 `yaml:"split_seed,omitempty"`
	// TestFile is a second CSV file that holds the test part.
	TestFile string `yaml:"test_file,omitempty"`

	// LabelColumn, ClientColumn, TextColumn and IgnoreColumns name columns of a
	// CSV file, by their headings or by their numbers from 1.
	LabelColumn   string   `yaml:"label_column,omitempty"`
	ClientColumn  string   `yaml:"client_column,omitempty"`
	TextColumn    string   `yaml:"text_column,omitempty"`
	IgnoreColumns []string `yaml:"ignore_columns,omitempty"`
	// Decimal is a CSV file's decimal mark, "point" or "comma". It is needed only
	// if the file leaves it in doubt.
	Decimal string `yaml:"decimal,omitempty"`

	// Tokens is what text is cut into: "words" or "characters".
	Tokens string `yaml:"tokens,omitempty"`
	// Window is the number of tokens in a sequence.
	Window int `yaml:"window,omitempty"`
	// Vocabulary is the largest number of different tokens.
	Vocabulary int `yaml:"vocabulary,omitempty"`
	// VocabularyFile lists the tokens, one on each line, in place of the most
	// frequent ones.
	VocabularyFile string `yaml:"vocabulary_file,omitempty"`
	// MinSamples leaves out natural clients with fewer training samples.
	MinSamples int `yaml:"min_samples,omitempty"`

	// Private reads a table, an array or text so that no client's data decides how
	// another's is read or held out, and leaves out the rows and authors' files that
	// cannot be read. A run with an ε sets it.
	Private bool `yaml:"-"`
	// Log receives notices and the progress of downloads. It may be nil.
	Log io.Writer `yaml:"-"`
}

// Values of the options.
const (
	standard, none    = "standard", "none"
	words, characters = "words", "characters"
	point, comma      = "point", "comma"
)

const (
	maxWindow = 4096
	// maxVocabulary keeps token ids exact as float32.
	maxVocabulary = 1 << 24
)

// Resolve checks the options of the named data set without reading a file, and
// fills in the defaults that do not depend on the files. Its errors name keys
// as data.KEY. [Load] calls it too.
func (o Options) Resolve(name string) (Options, error) {
	s, err := sourceOf(name)
	if err != nil {
		return o, setting.Wrap("data.name", err)
	}
	defaults := reflect.ValueOf(s.defaults)
	for field, value := range reflect.ValueOf(&o).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case key == "dir" || key == "public" || key == "-":
		case value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0:
			value.Set(defaults.FieldByIndex(field.Index))
		case !slices.Contains(s.keys, key):
			return o, setting.Errorf("data."+key, "%s does not use it; its options are dir, %s", name, strings.Join(s.keys, ", "))
		}
	}
	return o, cmp.Or(
		optional("data.split", "split", o.Split, slices.Sorted(maps.Keys(emnistClasses))...),
		optional("data.normalize", "normalization", o.Normalize, standard, none),
		optional("data.decimal", "decimal mark", o.Decimal, point, comma),
		optional("data.tokens", "kind of token", o.Tokens, words, characters),
		setting.Require(0 <= o.TestShare && o.TestShare < 1, "data.test_share", o.TestShare, "above 0 and below 1"),
		setting.Between("data.window", cmp.Or(o.Window, 1), 1, maxWindow),
		setting.Between("data.vocabulary", cmp.Or(o.Vocabulary, 3), 3, maxVocabulary),
		setting.Require(o.MinSamples >= 0, "data.min_samples", o.MinSamples, "at least 1"),
		setting.Between("data.white", cmp.Or(o.White, 1), 1e-30, 1e30),
		setting.Require(o.White == 0 || o.Normalize == none, "data.white", o.White, "left out unless data.normalize is none"),
		checkClasses(o.Classes),
	)
}

func optional(key, kind, value string, valid ...string) error {
	if value == "" {
		return nil
	}
	return setting.OneOf(key, kind, value, valid)
}
