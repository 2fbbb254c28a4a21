package co_test

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
)

func parseFlags(cfg *co.Config, args ...string) (usage string, err error) {
	var out strings.Builder
	fs := flag.NewFlagSet("test", flag.ContinueOnError)
	fs.SetOutput(&out)
	cfg.RegisterFlags(fs)
	err = fs.Parse(args)
	fs.PrintDefaults()
	return out.String(), err
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFlagsOverrideVariablesOverrideCode(t *testing.T) {
	t.Setenv("CO_NAME", "from variable")
	t.Setenv("CO_JOIN", "127.0.0.1:1")
	t.Setenv("CO_PEER_TIMEOUT", "2s")
	t.Setenv("CO_LABELS", "row=1, column=2")
	t.Setenv("CO_SECRET", secret+"\n")
	cfg := co.Config{Name: "from code", Listen: []string{"pipe://code"}, Spin: time.Second}
	usage, err := parseFlags(&cfg, "-co-join", "127.0.0.1:2, 127.0.0.1:3", "-co-join=127.0.0.1:4", "-co-labels", "row=5",
		"-co-insecure", "-co-spin=-1s", "-co-max-message=1.5GiB", "-co-max-queue=2 MB", "-co-max-backlog=4096")
	must(t, err)
	want := co.Config{
		Name: "from variable", Listen: []string{"pipe://code"}, Join: []string{"127.0.0.1:2", "127.0.0.1:3", "127.0.0.1:4"},
		Labels: map[string]string{"row": "5", "column": "2"}, Secret: secret, Insecure: true,
		PeerTimeout: 2 * time.Second, Spin: -time.Second, Limits: co.Limits{Message: 3 << 29, Queue: 2e6, Backlog: 4096},
	}
	for field, got := range reflect.ValueOf(cfg).Fields() {
		if want := reflect.ValueOf(want).FieldByIndex(field.Index); field.IsExported() && !reflect.DeepEqual(got.Interface(), want.Interface()) {
			t.Errorf("%s is %+v, want %+v", field.Name, got, want)
		}
	}
	if strings.Contains(usage, secret) || !strings.Contains(usage, "$CO_PEER_TIMEOUT") {
		t.Errorf("usage:\n%s", usage)
	}
}

func TestSecretFile(t *testing.T) {
	t.Setenv("CO_SECRET", "overridden")
	var cfg co.Config
	must(t, errorOf(parseFlags(&cfg, "-co-secret-file", writeFile(t, "\ufeff"+secret+"\r\n"))))
	if cfg.Secret != secret {
		t.Errorf("got %q", cfg.Secret)
	}
}

func TestBadFlags(t *testing.T) {
	for arg, words := range map[string]string{
		"-co-join=tpc://127.0.0.1:1":                             "transport",
		"-co-labels=row":                                         "key=value",
		"-co-peer-timeout=5":                                     "missing unit",
		"-co-peer-timeout=-1s":                                   "negative",
		"-co-max-queue=1G":                                       "such as",
		"-co-max-queue=0":                                        "such as",
		"-co-max-queue=99999999999GiB":                           "such as",
		"-co-insecure=maybe":                                     "neither true nor false",
		"-co-secret-file=" + writeFile(t, " \n"):                 "is empty",
		"-co-secret-file=" + writeFile(t, "\xff\xfea\x00"):       "UTF-16",
		"-co-secret-file=" + filepath.Join(t.TempDir(), "never"): "open ",
	} {
		wantError(t, errorOf(parseFlags(new(co.Config), arg)), nil, words)
	}
}

func TestBadVariableFailsStartUnlessOverridden(t *testing.T) {
	t.Setenv("CO_PEER_TIMEOUT", "soon")
	var bad, overridden co.Config
	must(t, errorOf(parseFlags(&bad)))
	wantRefusal(t, bad, "CO_PEER_TIMEOUT", "soon")
	must(t, errorOf(parseFlags(&overridden, "-co-peer-timeout=1s")))
	start(t, overridden)
}
