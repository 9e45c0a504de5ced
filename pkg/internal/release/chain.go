package main

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// chain checks that the .p12 in an environment variable holds a leaf, its
// intermediate and the root. quill takes the topmost certificate for the root.
// Given only a leaf and an intermediate, it therefore writes a designated
// requirement that no chain satisfies, and macOS kills the binary at launch.
func chain(variable string) error {
	p12, err := readP12(os.Getenv(variable))
	if err != nil {
		return fmt.Errorf("%s is neither a file nor base64: %w", variable, err)
	}
	certificates, err := certificatesIn(p12)
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w", variable, err)
	}
	if err := checkChain(certificates); err != nil {
		return fmt.Errorf("%s must hold a leaf, an intermediate and a root certificate, but %w\n"+
			"  export the leaf and its key alone, then run: quill p12 attach-chain FILE.p12", variable, err)
	}
	return nil
}

// readP12 accepts the forms that quill does: env:NAME, a path, or base64.
func readP12(value string) ([]byte, error) {
	if name, ok := strings.CutPrefix(value, "env:"); ok {
		return base64.StdEncoding.DecodeString(os.Getenv(name))
	}
	if _, err := os.Stat(value); err == nil {
		return os.ReadFile(value)
	}
	return base64.StdEncoding.DecodeString(value)
}

// certificatesIn keeps the password out of the arguments, and the key out of the output.
func certificatesIn(p12 []byte) ([]*x509.Certificate, error) {
	var stderr bytes.Buffer
	openssl := func(flags ...string) ([]byte, error) {
		cmd := exec.Command("openssl", append([]string{"pkcs12", "-nokeys", "-passin", "env:PASSWORD"}, flags...)...)
		cmd.Env = append(os.Environ(), "PASSWORD="+os.Getenv("QUILL_SIGN_PASSWORD"))
		cmd.Stdin = bytes.NewReader(p12)
		cmd.Stderr = &stderr
		return cmd.Output()
	}
	text, err := openssl()
	if err != nil {
		// OpenSSL 3 reads the ciphers of older .p12 files only with this flag.
		text, err = openssl("-legacy")
	}
	if err != nil {
		cause, _, _ := strings.Cut(stderr.String(), "\n")
		return nil, fmt.Errorf("openssl: %w: %s", err, cause)
	}
	var der []byte
	for {
		block, rest := pem.Decode(text)
		if block == nil {
			return x509.ParseCertificates(der)
		}
		der = append(der, block.Bytes...)
		text = rest
	}
}

func checkChain(certificates []*x509.Certificate) error {
	at := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return !c.IsCA })
	if at < 0 {
		return errors.New("it has no leaf")
	}
	// The leaf must lead to the intermediate, that to the root, and the root to itself.
	path := []*x509.Certificate{certificates[at]}
	for range 3 {
		last := path[len(path)-1]
		at = slices.IndexFunc(certificates, func(issuer *x509.Certificate) bool { return signs(issuer, last) })
		if at < 0 {
			return fmt.Errorf("it lacks %q, which issued %q", last.Issuer.CommonName, last.Subject.CommonName)
		}
		path = append(path, certificates[at])
	}
	if path[1] == path[2] {
		return errors.New("it has no intermediate")
	}
	if path[2] != path[3] || len(certificates) != 3 {
		return fmt.Errorf("it has %d certificates", len(certificates))
	}
	return nil
}

// signs does not use CheckSignatureFrom, because that refuses SHA-1, with which Apple's root signs itself.
func signs(issuer, c *x509.Certificate) bool {
	return issuer.IsCA && bytes.Equal(issuer.RawSubject, c.RawIssuer) &&
		issuer.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
}
