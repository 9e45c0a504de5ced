package bench

import (
	"os"
	"testing"
)

// BenchmarkWarmBuild times a Go build whose packages are all in the user's cache, through the layer and outside.
// Go marks each entry that it has not used for an hour, which copies it into the layer, so a first build is timed too.
func BenchmarkWarmBuild(b *testing.B) {
	w := benchWorkspace(b)
	w.Need("go")
	w.Write("go.mod", "module m\n")
	w.Write("m.go", "package main\n\nimport \"net/http\"\n\nfunc main() { _ = http.ListenAndServe(\"\", nil) }\n")
	w.Setenv("CGO_ENABLED=0")
	build := []string{"sh", "-c", "rm -f m && go build"}
	w.Sh("go build").OK()
	s := w.Start()
	warm := medians(9, timed(w.Sh, 3, os.DevNull, build...), timed(s.Command, 3, os.DevNull, build...))
	s.End().OK()
	const age = "find ~/.cache/go-build -type f -exec touch -d yesterday {} + && chmod -R u+rwX ~/.cache && rm -rf ~/.cache/nd7"
	first := medians(9,
		func() float64 {
			w.Sh(age).OK()
			return timed(w.Sh, 1, os.DevNull, build...)()
		},
		func() float64 {
			w.Sh(age).OK()
			s := w.Start()
			defer s.End()
			return timed(s.Command, 1, os.DevNull, build...)()
		})
	b.ReportMetric(warm[0], "outside-ms")
	b.ReportMetric(warm[1], "inside-ms")
	b.ReportMetric(warm[1]/warm[0], "inside/outside")
	b.ReportMetric(first[1]/first[0], "first-inside/outside")
}
