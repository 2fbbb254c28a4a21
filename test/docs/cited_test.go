package docs

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A name after a dot is another module's. One after ^ or before ... stands for all that begin so.
var citation = regexp.MustCompile(`(\^|\.)?\b((?:Test|Example|Fuzz|Benchmark)[A-Z_]\w*)(\.\.\.|…)?`)

// testFunctions reads the sources whatever their build tags and module.
func testFunctions(t *testing.T) (names []string) {
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case strings.HasSuffix(name, "_test.go"):
			for _, rest := range strings.Split(read(t, name), "\nfunc ")[1:] {
				function, _, _ := strings.Cut(rest, "(")
				names = append(names, function)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return names
}

func missingTests(functions []string, p page) (faults []string) {
	for _, text := range slices.Concat(p.prose, p.other) {
		for line := range strings.Lines(text.text) {
			for _, match := range citation.FindAllStringSubmatch(line, -1) {
				cited, prefix := match[2], match[1] == "^" || match[3] != ""
				if match[1] != "." && !slices.ContainsFunc(functions, func(name string) bool {
					return name == cited || prefix && strings.HasPrefix(name, cited)
				}) {
					faults = append(faults, text.fault("there is no %s", cited))
				}
			}
			text.line++
		}
	}
	return faults
}

func TestCitedTestsExist(t *testing.T) {
	functions := testFunctions(t)
	for _, p := range manual(t) {
		report(t, missingTests(functions, p))
	}
	for text, fault := range map[string]string{
		"Tests: `TestCitedTestsExist`, `TestCited...`, `-run ^TestCited`, `nettest.TestConn`": "",

		"Text\n`TestCited`":             "^p.md:2: there is no TestCited",
		"`Example_nothing`":             "there is no Example_nothing",
		"```sh\nls\n-run ^TestXyz\n```": "^p.md:3: there is no TestXyz",
	} {
		expect(t, text, missingTests(functions, parsePage("p.md", text)), fault)
	}
}
