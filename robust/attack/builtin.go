package attack

import "github.com/gauntlet/gauntlet/robust/catalog"

// Attacks returns a new catalog of the built-in attacks.
func Attacks() *catalog.Catalog[Attack] {
	return catalog.New("attack",
		lieEntry(), minMaxEntry(), minSumEntry(), tailoredEntry(), fangEntry(), signFlipEntry(), ipmEntry(),
		optimalIPMEntry(), optimalLIEEntry(), mimicEntry(), infEntry(), gaussianEntry(), labelFlipEntry(),
		poisonedFLEntry(), mpafEntry(), ropEntry(), strikeEntry(), sparseHybridEntry(), mimicWarmupEntry(),
		fltrustAdaptiveEntry(), nanEntry(), compositeEntry(),
	)
}

// New builds a built-in attack. Params may be nil.
func New(name string, params map[string]any) (Attack, error) { return Attacks().Build(name, params) }

// plain is the entry of an attack with no parameters.
func plain(name, doc string, a Attack) catalog.Entry[Attack] {
	return catalog.Entry[Attack]{Name: name, Summary: doc, New: func(catalog.Values) (Attack, error) { return a, nil }}
}
