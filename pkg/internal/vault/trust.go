package vault

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/nd7-dev/nd7/pkg/internal/git"
	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/rules/secret"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
)

// caVariables each name a file of CA certificates. Most replace a program's own store.
var caVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
	"npm_config_cafile", "CARGO_HTTP_CAINFO", "DENO_CERT", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "GLAB_CA_CERT",
}

// systemBundles are where Debian, Fedora, openSUSE, and Alpine and macOS keep their roots.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}

// trust is a session's CA, and the roots that the user's own tools have.
type trust struct {
	authority *proxy.Authority
	roots     *x509.CertPool
	// bundle and javaStore are the files with both, as the session sees them.
	bundle, javaStore string
}

var npmCAFile = lazy.Regexp(`(?m)^\s*cafile\s*=\s*"?([^"\r\n]+?)"?\s*$`)

// readUsers returns a file of the user's, or nothing.
func (v *Vault) readUsers(name string) []byte {
	if name == "" {
		return nil
	}
	data, _ := safefile.Read(v.Real(name), 16<<20)
	return data
}

// usersCAFiles returns the files of certificates that the user's environment, git, npm and AWS profiles name.
func (v *Vault) usersCAFiles() []string {
	files := []string{v.Git().Config(git.Repository{}).Path("http.sslcainfo", v.Dir), v.Env.Get("NPM_CONFIG_CAFILE")}
	if m := npmCAFile().FindSubmatch(v.readUsers(v.Npmrc())); m != nil {
		files = append(files, string(m[1]))
	}
	for _, name := range caVariables {
		files = append(files, v.Env.Get(name))
	}
	return append(files, v.AWSFiles().CABundles()...)
}

// begin makes the CA and its bundle. Without a network namespace it also opens the listeners that lead programs to the proxy.
func (v *Vault) begin() (err error) {
	t := &trust{}
	t.authority, err = proxy.NewAuthority()
	if err != nil {
		return err
	}
	t.roots, err = x509.SystemCertPool()
	if err != nil {
		t.roots = x509.NewCertPool()
	}
	// Only certificates are copied, because such a file may also hold a key.
	var bundle []byte
	seen := map[string]bool{}
	for _, file := range slices.Concat(systemBundles, v.usersCAFiles()) {
		for _, der := range certificatesIn(v.readUsers(file)) {
			if seen[string(der)] {
				continue
			}
			seen[string(der)] = true
			text := pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
			bundle = append(bundle, text...)
			if !slices.Contains(systemBundles, file) {
				t.roots.AppendCertsFromPEM(text)
			}
		}
	}
	bundle = append(bundle, t.authority.PEM()...)
	t.bundle, err = v.share("ca-bundle.pem", bundle)
	if err == nil {
		t.javaStore, err = v.shareJavaStore(append(certificatesIn(bundle), v.javaRoots()...))
	}
	if err == nil && !v.Backend.PrivateNetwork {
		err = v.listen()
	}
	if err == nil {
		v.trust = t
	}
	return err
}

const certificateBlock = "CERTIFICATE"

// certificatesIn returns those of a PEM file, in DER.
func certificatesIn(text []byte) (certificates [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == certificateBlock {
			certificates = append(certificates, block.Bytes)
		}
	}
	return certificates
}

// javaPassword is that of every JDK's store. It protects nothing, and Java reads the certificates without it.
const javaPassword = "changeit"

// javaRoots returns those of the user's JDKs, to which a company often adds its own. Up to version 17 the store is JKS, and then PKCS #12.
func (v *Vault) javaRoots() (roots [][]byte) {
	homes, _ := filepath.Glob("/Library/Java/JavaVirtualMachines/*/Contents/Home") // The pattern is valid.
	if java := secret.Find(v.Env, "java"); java != "" {
		homes = append(homes, filepath.Dir(filepath.Dir(v.Real(java))))
	}
	stores := map[string]bool{} // As a rule, several of those lead to one file.
	for _, home := range append(homes, v.Env.Get("JAVA_HOME")) {
		stores[v.Real(home+"/lib/security/cacerts")] = true
	}
	for store := range stores {
		data := v.readUsers(store)
		old := keystore.New()
		_ = old.Load(bytes.NewReader(data), []byte(javaPassword)) // A store of the other format gives no entry.
		for _, alias := range old.Aliases() {
			if entry, err := old.GetTrustedCertificateEntry(alias); err == nil {
				roots = append(roots, entry.Certificate.Content)
			}
		}
		certificates, _ := pkcs12.DecodeTrustStore(data, "")
		for _, c := range certificates {
			roots = append(roots, c.Raw)
		}
	}
	return roots
}

// shareJavaStore writes JKS, which every version of Java reads.
func (v *Vault) shareJavaStore(certificates [][]byte) (string, error) {
	slices.SortFunc(certificates, bytes.Compare)
	store := keystore.New()
	for i, der := range slices.CompactFunc(certificates, bytes.Equal) {
		// An empty one, which is the only kind that it refuses, is left out.
		_ = store.SetTrustedCertificateEntry(strconv.Itoa(i), keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: der}})
	}
	var data bytes.Buffer
	if err := store.Store(&data, []byte(javaPassword)); err != nil {
		return "", err
	}
	return v.share("cacerts", data.Bytes())
}

// javaOption names the store, quoted as JAVA_TOOL_OPTIONS needs it.
func (t *trust) javaOption() string {
	option := "-Djavax.net.ssl.trustStore=" + t.javaStore
	if strings.ContainsAny(option, " \t'") {
		return `"` + option + `"`
	}
	return option
}
