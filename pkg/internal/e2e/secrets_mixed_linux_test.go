package e2e

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

func TestTwoSecretsShareAVariableAndAreRevokedApart(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	f.Need("curl")
	f.Setenv("API=" + f.Token)
	const first, second = "API@forge.example", "API@h2.forge.example"
	const toFirst = `curl -sS -H "X-Api-Key: $API" https://forge.example/user`
	const toSecond = `curl -sS -H "X-Api-Key: $API" https://h2.forge.example/user`
	s := f.Start("--secret", first, "--secret", second)
	s.Floor(toFirst).Says(harness.SignedIn)
	s.Floor(toSecond).Says(harness.SignedIn)
	s.Revoke("--secret", second).OK()
	for _, do := range s.Profiles() {
		do(toFirst).Says(harness.SignedIn)
		do(toSecond).Says("who are you")
	}
}

func TestARenewedSecretServesTheProgramThatHasItsOldPlaceholder(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	f.Need("curl")
	f.Setenv("API=expired")
	const request = `curl -sS -H "X-Api-Key: $API" https://forge.example/user`
	s := f.Start("--secret", "API@forge.example")
	s.Floor(request).Says("who are you")
	f.Sh("API=" + f.Token + " nd7 allow --secret API@forge.example").OK()
	for _, do := range s.Profiles() {
		do(request).Says(harness.SignedIn)
	}
}

func TestPlainHTTPToASecretsPortIsLeftAlone(t *testing.T) {
	w := newWorkspace(t)
	w.Need("curl")
	log := new(requestLog)
	l, err := net.Listen("tcp", harness.PublicHost+":0")
	w.Must(err)
	server := &http.Server{Handler: log}
	go func() { _ = server.Serve(l) }()
	defer func() { _ = server.Close() }()
	address := "plain.example:" + harness.Port(l.Addr().String())
	w.Online()
	w.Setenv("API=" + secret)
	for _, flag := range []string{"--quiet", "--reduced"} {
		w.Run(`curl -sSp -H "X-Api-Key: $API" http://`+address, flag, "--secret", "API@"+address).OK()
		if seen := log.take(); !strings.Contains(seen, "X-Api-Key: nd7") {
			t.Errorf("with %s the server got:\n%s", flag, seen)
		}
	}
}

func TestALocalRegistryDoesNotCostTheOthers(t *testing.T) {
	w := newWorkspace(t)
	w.Write("~/.npmrc", "//localhost:4873/:_authToken=local\n//forge.example/:_authToken="+secret+"\nfund=false")
	w.Run(`cat "$NPM_CONFIG_USERCONFIG"`, "--reduced", "--secret", "npm").OK().
		Says("leaves out localhost:4873", "fund=false\n", "\n//forge.example/:_authToken=nd7").Lacks(secret)
}

func TestASecretIsNotReadThroughALinkIntoTheProject(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("PATH=" + w.Mkdir("~/outside/bin") + ":" + w.Bin + ":/usr/bin:/bin")
	w.Write("gh", "#!/bin/sh\ntouch ~/ran; echo token\n")
	w.Write("~/outside/npmrc", "//forge.example/:_authToken=${HOME}\n")
	w.Sh(`chmod +x gh; ln -s "$PWD/gh" ~/outside/bin/gh; ln -s ~/outside/npmrc npmrc`).OK()
	w.Run("true", "--secret", "github").Fails(125, "was not run, because the session can change")
	w.Absent("~/ran")
	w.Sh("NPM_CONFIG_USERCONFIG=$PWD/npmrc nd7 run --without credentials --secret npm true").Fails(125, "the session can write that file")
	w.Sh("rm ~/outside/bin/gh; cp gh ~/outside/bin/gh").OK()
	w.Run("true", "--secret", "github").OK()
}

func TestAnotherNameOnASecretsAddressIsLeftAlone(t *testing.T) {
	w := newWorkspace(t)
	w.Need("curl")
	w.Online()
	w.Setenv("API=" + secret)
	s := w.Start("--host", "listed.example", "--secret", "API@localhost,"+harness.PublicHost)
	for host, issuer := range map[string]string{"localhost": "nd7 session", harness.PublicHost: "nd7 session", "127.0.0.1": "made-up CA", "listed.example": "made-up CA"} {
		s.Floor("curl -sSv https://"+host).OK().Says("issuer: CN="+issuer, harness.Greeting)
	}
}

func TestASecretInTheConfigAllowsASessionWithoutNetwork(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	f.Need("curl")
	f.Setenv("API=" + f.Token)
	f.Write("~/.nd7/config.yaml", "secret: API@forge.example\n")
	const request = `echo $API; curl -sS -H "X-Api-Key: $API" https://forge.example/user`
	f.Run(request, "--network", "off").Says("ghp_nd7", "curl: (").Lacks(harness.SignedIn, f.Token)
	f.Run(request, "--network", "off", "--connect", "forge.example:443").OK().Says(harness.SignedIn)
}

func TestAPresetThatRevealsASecretBringsAWarning(t *testing.T) {
	w := newWorkspace(t)
	w.Setenv("GH_TOKEN=" + secret)
	w.Write("~/.config/gh/hosts.yml", "github.com:\n  oauth_token: "+secret+"\n")
	const read, warning = "cat ~/.config/gh/hosts.yml", "the preset gh lets the session read"
	w.Run(read, "--secret", "github").Lacks(secret, warning)
	w.Run(read, "--secret", "github", "--preset", "gh").OK().Says(secret, warning)
	w.Start("--secret", "github").Allow("--preset", "gh").OK().Says(warning)
	w.Start("--preset", "gh").Allow("--secret", "github").OK().Says(warning)
}
