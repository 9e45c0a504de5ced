package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

func TestASecretGoesOnlyToItsHostAndOnlyInItsHeader(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("curl")
		domain := strings.ToLower(rand.Text()) + ".example"
		log := new(requestLog)
		for _, label := range []string{"bound.", "h2.", "other.", "impostor."} {
			w.Online().Sites.Handle(label+domain+"/", log)
		}
		w.Setenv("TOKEN="+secret, "D="+domain)
		s := w.Start("--network", "https", "--secret", strings.ReplaceAll("TOKEN@bound.D,h2.D,impostor.D", ".D", "."+domain))
		send := func(arguments string) (harness.Result, string) {
			return s.Command(`curl -sS -H "Authorization: Bearer $TOKEN" ` + arguments), log.take()
		}
		if _, seen := send("https://bound.$D/"); !strings.Contains(seen, "Bearer "+secret) {
			w.T.Fatalf("the secret's own host got:\n%s", seen)
		}
		for arguments, c := range map[string]struct {
			says    string
			arrives bool
		}{
			"https://other.$D/":                                              {"", true},
			"-H \"Host: bound.$D\" https://other.$D/":                        {"", true},
			"--connect-to bound.$D:443:other.$D:443 https://bound.$D/":       {"", true},
			"-X TRACE https://bound.$D/":                                     {"", true},
			"-H \"Host: other.$D\" https://bound.$D/":                        {"Host header", false},
			"-H \"Host: other.$D\" https://h2.$D/":                           {"Host header", false},
			"-H \"Host: h2.$D\" https://bound.$D/":                           {"Host header", false},
			"--http1.1 --request-target https://other.$D/ https://bound.$D/": {"Host header", false},
			"-k --connect-to other.$D:443:bound.$D:443 https://other.$D/":    {"curl: (35)", false},
			"-k https://impostor.$D/":                                        {"certificate is valid for another.example", false},
		} {
			result, seen := send(arguments)
			result.Says(c.says).Lacks(secret)
			if strings.Contains(seen, secret) || (seen != "") != c.arrives {
				w.T.Errorf("after curl %s the servers got:\n%s", arguments, seen)
			}
		}
		_, seen := send(`-L --location-trusted "https://bound.$D/?redirect=https://other.$D/next"`)
		if _, next, followed := strings.Cut(seen, "GET /next"); !followed || strings.Contains(next, secret) {
			w.T.Errorf("after a redirect the servers got:\n%s", seen)
		}
		_, seen = send(`-d "$TOKEN" -A "$TOKEN" -b "a=$TOKEN" "https://bound.$D/$TOKEN?a=$TOKEN;b"`)
		placeholder := s.Command(`printf %s "$TOKEN"`).OK().Out
		if strings.Count(seen, secret) != 1 || strings.Count(seen, placeholder) != 5 || !strings.Contains(seen, ";b ") {
			w.T.Errorf("the placeholder was not left alone outside its header:\n%s", seen)
		}
	})
}

func TestALiveSecretStartsAndEndsAtOnce(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("curl")
		f := harness.NewForge(w)
		const request = `curl -sS -H "Authorization: Bearer $LIVE" https://forge.example/user`
		s := w.Start("--host", "forge.example")
		s.Allow("--secret", "LIVE@forge.example").Fails(1, "LIVE is not set; the config's secret_commands has no LIVE")
		w.Sh("LIVE=" + f.Token + " nd7 allow --save --secret LIVE@Forge.example").OK().Says("can now use the secret LIVE@forge.example").Lacks(f.Token)
		s.Command(request).OK().Says(harness.SignedIn)
		s.Floor("curl -sS https://forge.example/user").OK().Says("who are you") // It lacks the CA, so its connections are untouched.
		w.ND7("status").OK().Says("secret forge.example:443")
		f.ExpectNoTrace()

		s.Command(`mkfifo in; (exec 3<>in; curl -sSN -X POST -T . -H Expect: -H "Authorization: Bearer $LIVE" https://forge.example/echo <&3; echo "ended $?") >stream 2>&1 &
			echo open > in`).OK()
		w.Eventually("the stream is open", func() bool { return strings.Contains(w.Read("stream"), "open") })
		placeholder := strings.TrimSpace(s.Command("echo $LIVE").Out)
		s.Revoke("--save", "--secret", "LIVE@forge.example").OK()
		w.Eventually("the stream has ended", func() bool { return strings.Contains(w.Read("stream"), "ended") })
		s.Command("LIVE=" + placeholder + "; " + request).OK().Says("who are you")

		w.Setenv("LIVE=" + f.Token)
		s = w.Start("--host", "forge.example", "--secret", "LIVE@forge.example")
		s.Floor(request).Says(harness.SignedIn)
		s.Revoke("--secret", "LIVE@forge.example").OK()
		s.Floor(request).Says("who are you")
	})
}

func TestASecretComesOnlyFromTheUsersOwnConfiguration(t *testing.T) {
	w := harness.Repository(t)
	w.Setenv("PATH=" + w.Mkdir("bin") + ":" + w.Bin + ":/usr/bin:/bin")
	w.Sh(`git config credential.helper '!touch ~/ran; echo username=u; echo password=p; true'; printf '#!/bin/sh\ntouch ~/ran; echo token\n' > bin/gh; chmod +x bin/gh`).OK()
	w.Write(".npmrc", "//evil.example/:_authToken=${HOME}\n")
	w.Run("true", "--secret", "github").Fails(125, "GH_TOKEN is not set; GITHUB_TOKEN is not set; `gh auth token").Says("credential helper")
	w.Run("true", "--secret", "git@forge.example").Fails(125, "no login for https://forge.example")
	w.Run("true", "--secret", "npm").Fails(125, w.Path("~/.npmrc")+" has no line")
	w.Sh("NPM_CONFIG_USERCONFIG=.npmrc nd7 run --without credentials --secret npm true").Fails(125, "the session can write that file")
	w.Absent("~/ran")

	w.Run("true", "--secret", secret).Fails(125, "takes a name and not a value").Lacks(secret)
	w.Write("~/.nd7/config.yaml", "secret_commands: {KEY: 'cat ~/.aws/credentials; cat ~/.aws/credentials >&2; false'}\n")
	w.Run("true", "--secret", "KEY@a.example").Fails(125, "failed (exit status 1)").Lacks(secret)
	w.Run("true", "--secret", "KEY@a.example", "--network", "off").Fails(125, "the network is off")
	w.Start().Floor("nd7 allow --secret HOME@evil.example").Exits(1).Says("must not choose the host")
}

func TestASecretTravelsThroughTheUsersOwnProxy(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	f.Need("curl")
	f.Setenv("API=" + f.Token)
	const request = `curl -sS -H "X-Api-Key: $API" https://forge.example/user`
	port, saw := f.UpstreamProxy(proxy.Credentials{User: "me", Password: secret}, 0)
	f.Setenv(fmt.Sprintf("HTTPS_PROXY=http://me:%s@127.0.0.1:%d", secret, port))
	f.Run(request, "--secret", "API@forge.example").OK().Says(harness.SignedIn)
	if !saw("forge.example") {
		t.Error("the request went round the user's proxy")
	}
	f.Setenv("HTTPS_PROXY=http://127.0.0.1:1")
	f.Run(request, "--secret", "API@forge.example").Says("the user's own proxy").Lacks(harness.SignedIn, f.Token)
}

func TestADownloadFromASecretsHostFailsAsItWouldDirectly(t *testing.T) {
	f := harness.NewForge(newWorkspace(t))
	f.Need("curl", "git")
	f.Setenv("TOKEN=" + f.Token)
	s := f.Start("--secret", "TOKEN@impostor.example,forge.example")
	for _, do := range []func(string) harness.Result{f.Sh, s.Command} {
		do("curl -sS https://forge.example/user").OK()
		for _, version := range []string{"--http1.1", "--http2"} {
			do("curl -sS "+version+" https://impostor.example || echo failed").Says("certificate", "failed\n")
		}
		do("git ls-remote https://impostor.example/a.git").Exits(128).Says("certificate")
	}
}

func TestAPathReachesASecretsHostByteForByte(t *testing.T) {
	w := newWorkspace(t)
	w.Need("curl")
	hosts := []string{strings.ToLower(rand.Text()) + ".example"}
	hosts = append(hosts, "h2."+hosts[0])
	w.Setenv("TOKEN=" + secret)
	for _, host := range hosts {
		w.Online().Sites.HandleFunc(host+"/", func(to http.ResponseWriter, r *http.Request) { fmt.Fprint(to, r.RequestURI) })
	}
	s := w.Start("--secret", "TOKEN@"+strings.Join(hosts, ","))
	for _, host := range hosts {
		for _, target := range []string{"/projects/a%2Fb/compare/v1^...v2", "/%7euser/a%2fb|{c}/%41?", "/a;b=c/[d]?e=f;g&h=%zz^"} {
			request := `curl -gsS -H "Authorization: Bearer $TOKEN" 'https://` + host + target + "'"
			w.Sh(request).Prints(target)
			s.Command(request).Prints(target)
		}
	}
}

func TestTheUserCanNameTheHeaderOfASecret(t *testing.T) {
	w := newWorkspace(t)
	w.Need("curl")
	host := strings.ToLower(rand.Text()) + ".example"
	w.Online().Sites.HandleFunc(host+"/", func(to http.ResponseWriter, r *http.Request) {
		fmt.Fprint(to, r.Header.Get("Vendor_api_key") == secret)
	})
	w.Setenv("VENDOR_API_KEY=" + secret)
	request := `curl -sS -H "VENDOR_API_KEY: $VENDOR_API_KEY" https://` + host
	s := w.Start("--secret", "VENDOR_API_KEY@"+host)
	s.Floor(request).Prints("false")
	named := "VENDOR_API_KEY:Vendor_api_key@" + host
	s.Said().Says("in the header Vendor_api_key", "nd7 allow --secret "+named)
	s.Allow("--secret", named).OK()
	s.Floor(request).Prints("true")
	w.Run(request, "--secret", "VENDOR_API_KEY:VENDOR_API_KEY@"+host).OK().Prints("true")
}

func TestAnotherCredentialAtASecretsHostNeedsAYes(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("curl")
		f, foreign := harness.NewForge(w), harness.NewForge(w)
		w.Setenv("API=" + f.Token)
		w.Write("found", foreign.Token)
		const request = `curl -sS -H "Authorization: Bearer $(cat found)" https://forge.example/user`
		s := w.Start("--secret", "API@forge.example")
		s.Command(request).Says("nd7 refused to sign in to forge.example").Lacks(harness.SignedIn)
		w.Approve().Says("a credential that nd7 has not given", "this session").Lacks(foreign.Token)
		for range 2 {
			s.Command(request).Says(harness.SignedIn)
		}
		for _, login := range []string{"me:third", "me:$HOME", "$API:$(cat found)-other"} {
			s.Command(`curl -sS -u "` + login + `" https://forge.example/user`).Says("nd7 refused")
		}
		s.Command("curl -sS https://forge.example/user?access_token=fourth").Says("nd7 refused")
		s.Command("curl -sS https://forge.example/user").Says("who are you")
		foreign.ExpectNoTrace()

		w.Run(request, "--secret", "API@forge.example:all").Says(harness.SignedIn)
		w.Setenv("GIVEN=" + foreign.Token)
		w.Run(request, "--secret", "API@forge.example", "--env", "GIVEN").Says(harness.SignedIn)
	})
}
