package data

import (
	"context"
	"io"
	"maps"
	"slices"

	"github.com/gauntlet/gauntlet/data/internal/corpus"
	"github.com/gauntlet/gauntlet/data/internal/files"
	"github.com/gauntlet/gauntlet/internal/fault"
	"github.com/gauntlet/gauntlet/internal/setting"
)

const vocabularyKey = "data.vocabulary_file"

// readVocabulary returns the tokens of data.vocabulary_file, or nil without one. A
// line that the tokenizer would cut up gives its pieces.
func readVocabulary(ctx context.Context, o Options) (tokens []string, err error) {
	if o.VocabularyFile == "" {
		return nil, nil
	}
	at, err := existing(vocabularyKey, o.VocabularyFile)
	if err != nil {
		return nil, err
	}
	source, err := files.Open(ctx, at, 1)
	if err != nil {
		return nil, err
	}
	if !source.Single() {
		return nil, setting.Errorf(vocabularyKey, "%s is not one text file", at)
	}
	source.Limit = maxTextBytes
	err = source.Read(ctx, source.Names, func(_ string, r io.Reader) error {
		paragraphs, err := corpus.Paragraphs(r)
		for _, line := range slices.Concat(paragraphs...) {
			if line != "<eos>" && line != "<unk>" {
				tokens = slices.AppendSeq(tokens, tokenizer(o.Tokens)(line))
			}
		}
		return err
	})
	switch {
	case err != nil:
		return nil, err
	case len(tokens) == 0:
		return nil, setting.Errorf(vocabularyKey, "%s lists no tokens", at)
	case o.Tokens == characters:
		// No line can hold a space alone.
		tokens = append(tokens, " ")
	}
	return tokens, nil
}

// chooseVocabulary sets the vocabulary, and returns the id in it of each token of
// the lexicon.
func (s *Set) chooseVocabulary(t *texts, path string, o Options) (ids []int32, err error) {
	if t.listed != nil {
		if s.Vocabulary, ids = t.lexicon.Listed(t.listed); len(s.Vocabulary) > o.Vocabulary {
			err = setting.Errorf(vocabularyKey, "gives %d tokens, and data.vocabulary allows %d", len(s.Vocabulary), o.Vocabulary)
		}
		return ids, err
	}
	s.detect("the vocabulary", "set "+vocabularyKey+" to a public list of tokens")
	if s.Vocabulary, ids = t.lexicon.Vocabulary(maps.Values(t.train), o.Vocabulary); len(s.Vocabulary) <= int(corpus.Unknown)+1 {
		err = fault.Inputf("%s has too little text: no token occurs twice in the training part", path)
	}
	return ids, err
}
