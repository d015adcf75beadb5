package cli

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunNamesTheFilesThatItsEpsilonCovers(t *testing.T) {
	t.Chdir(t.TempDir())
	const line = "run --preset demo --set defense.privacy.bound=1 --set defense.privacy.noise_multiplier=2" + shortRun
	status, stdout, stderr := trainingCommand(t, line)
	require.Zero(t, status, stderr)
	assert.Regexp(t, `\(simulated: the noise is seeded\)\nε covers +no file`, stdout)

	const system = line + " --set defense.privacy.random=system"
	_, stdout, _ = trainingCommand(t, system)
	assert.Regexp(t, `ε covers +model.safetensors alone`, stdout)
	assert.Equal(t, []any{"model.safetensors"}, trainingJSON[map[string]any](t, system)["epsilon_covers"])
}
