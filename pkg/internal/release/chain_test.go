package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const testPassword = "made-up password"

type identity struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// issue makes a certificate, which is self-signed if it has no issuer.
func issue(t *testing.T, name string, isCA bool, issuer *identity) *identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	made := &identity{&x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: isCA, BasicConstraintsValid: true}, key}
	if issuer == nil {
		issuer = made
	}
	der, err := x509.CreateCertificate(rand.Reader, made.certificate, issuer.certificate, &key.PublicKey, issuer.key)
	must(t, err)
	made.certificate, err = x509.ParseCertificate(der)
	must(t, err)
	return made
}

// exportP12 writes a .p12 with the key of the first identity and the certificates of all, and returns its path.
func exportP12(t *testing.T, identities ...*identity) string {
	t.Helper()
	key, err := x509.MarshalPKCS8PrivateKey(identities[0].key)
	must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	for _, i := range identities {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw})...)
	}
	name := filepath.Join(t.TempDir(), "identity")
	must(t, os.WriteFile(name+".pem", text, 0o600))
	out, err := exec.Command("openssl", "pkcs12", "-export", "-in", name+".pem", "-out", name+".p12", "-passout", "pass:"+testPassword).CombinedOutput()
	if err != nil {
		t.Fatalf("openssl: %v: %s", err, out)
	}
	return name + ".p12"
}

func TestOnlyACompleteChainIsAccepted(t *testing.T) {
	root := issue(t, "root", true, nil)
	intermediate := issue(t, "intermediate", true, root)
	leaf := issue(t, "leaf", false, intermediate)
	complete := exportP12(t, leaf, root, intermediate)
	data, err := os.ReadFile(complete)
	must(t, err)
	t.Setenv("ENCODED", base64.StdEncoding.EncodeToString(data))
	t.Setenv("QUILL_SIGN_PASSWORD", testPassword)
	for name, c := range map[string]struct{ value, want string }{
		"a path":             {complete, ""},
		"base64":             {os.Getenv("ENCODED"), ""},
		"a variable":         {"env:ENCODED", ""},
		"no root":            {exportP12(t, leaf, intermediate), `lacks "root"`},
		"no intermediate":    {exportP12(t, leaf, root), `lacks "intermediate"`},
		"only a leaf":        {exportP12(t, leaf), `lacks "intermediate"`},
		"another root's key": {exportP12(t, leaf, intermediate, issue(t, "root", true, nil)), `lacks "root"`},
		"issued by the root": {exportP12(t, issue(t, "leaf", false, root), root), "no intermediate"},
		"one too many":       {exportP12(t, leaf, intermediate, root, issue(t, "other", true, nil)), "4 certificates"},
		"no leaf":            {exportP12(t, intermediate, root), "no leaf"},
		"not a .p12":         {"AAAA", "cannot be read"},
		"not base64":         {"missing.p12", "neither a file nor base64"},
	} {
		t.Setenv("P12", c.value)
		err := chain("P12")
		if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}

	// With echo in place of quill, the output shows whether the script went on to sign.
	for p12, want := range map[string]bool{complete: true, exportP12(t, leaf, intermediate): false} {
		cmd := exec.Command("scripts/sign.sh", complete)
		cmd.Dir = "../../.."
		cmd.Env = append(os.Environ(), "QUILL=echo", "QUILL_NOTARY_KEY=made-up", "QUILL_SIGN_P12="+p12)
		out, err := cmd.CombinedOutput()
		if (err == nil) != want || strings.Contains(string(out), "sign-and-notarize") != want {
			t.Errorf("sign.sh should sign: %v; got %v: %s", want, err, out)
		}
	}
}
