package secret

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"gopkg.in/ini.v1"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
	"github.com/nd7-dev/nd7/pkg/internal/sys/safefile"
	"github.com/nd7-dev/nd7/pkg/internal/sys/shellword"
)

// AWSFiles are the two in which the AWS CLI has its profiles.
type AWSFiles struct{ Config, Credentials string }

// AWSProfile is the part of a profile that is no secret.
type AWSProfile struct {
	// Hosts have the form HOST:PORT or *.SUFFIX:PORT.
	Hosts []string
	// Settings is the profile's part of the session's config file.
	Settings string
}

// AWSLogin is a profile's credentials, but for the secret key.
type AWSLogin struct {
	KeyID, Token string
	// Expires is zero if they do not.
	Expires  time.Time
	Settings string
	// Env has the variables of AWS under which they were read.
	Env environ.Env
}

func isAWSVariable(entry string) bool { return strings.HasPrefix(entry, "AWS_") }

// In returns an environment with the login's variables of AWS in place of its own.
func (l *AWSLogin) In(env environ.Env) environ.Env {
	return append(slices.DeleteFunc(slices.Clone(env), isAWSVariable), l.Env...)
}

const (
	defaultProfile = "default"
	endpointKey    = "endpoint_url"
)

// awsSettings are the keys of a profile that the session gets. None says where a credential comes from.
var awsSettings = []string{
	"region", "output", endpointKey, "ignore_configured_endpoint_urls", "s3", "use_fips_endpoint", "use_dualstack_endpoint",
	"retry_mode", "max_attempts", "defaults_mode", "sts_regional_endpoints", "request_checksum_calculation", "response_checksum_validation",
	"cli_pager", "cli_binary_format", "cli_timestamp_format", "parameter_validation", "tcp_keepalive",
}

// loadAWS takes a missing file for an empty one. Its error quotes no line, which could hold a key.
func loadAWS(path string) (*ini.File, error) {
	data, err := safefile.ReadLinked(path, 4<<20)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, InsensitiveKeys: true, IgnoreContinuation: true, IgnoreInlineComment: true}, data)
	if err != nil {
		return nil, fmt.Errorf("%s has a line that is neither a [section] nor a key = value", path)
	}
	return file, nil
}

// keysOf returns those of the sections whose header has some words.
func keysOf(file *ini.File, words ...string) (keys []*ini.Key) {
	for _, section := range file.Sections() {
		if slices.Equal(strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(section.Name())), words) {
			keys = append(keys, section.Keys()...)
		}
	}
	return keys
}

// CABundles returns the files of certificates that the profiles name.
func (f AWSFiles) CABundles() (files []string) {
	config, err := loadAWS(f.Config)
	if err != nil {
		return nil // A grant of a profile reports that.
	}
	for _, section := range config.Sections() {
		files = append(files, section.Key("ca_bundle").Value())
	}
	return files
}

// Profile reads one. It need not be in the files, since the variables or a command can give its credentials.
func (f AWSFiles) Profile(env environ.Env, name string) (p AWSProfile, err error) {
	config, err := loadAWS(f.Config)
	if err != nil {
		return p, err
	}
	credentials, err := loadAWS(f.Credentials)
	if err != nil {
		return p, err
	}
	keys, header := keysOf(config, "profile", name), "profile "+name
	if name == defaultProfile {
		keys, header = append(keys, keysOf(config, name)...), name
	}
	settings := map[string]*ini.Key{}
	for _, key := range append(keys, keysOf(credentials, name)...) {
		settings[key.Name()] = key
	}
	value := func(name string) string { return cmp.Or(settings[name], &ini.Key{}).Value() }
	p.Settings = "[" + header + "]\n"
	for _, name := range awsSettings {
		if key := settings[name]; key != nil {
			p.Settings += keyText(key)
		}
	}
	var ofServices []string
	if services := value("services"); services != "" {
		p.Settings += "services = " + name + "\n[services " + name + "]\n"
		for _, service := range keysOf(config, "services", services) {
			p.Settings += keyText(service)
			for _, line := range service.NestedValues() {
				if key, endpoint, _ := strings.Cut(line, "="); strings.TrimSpace(key) == endpointKey {
					ofServices = append(ofServices, strings.TrimSpace(endpoint))
				}
			}
		}
	}
	for _, entry := range env {
		if variable, endpoint, _ := strings.Cut(entry, "="); strings.HasPrefix(variable, "AWS_ENDPOINT_URL_") {
			ofServices = append(ofServices, endpoint)
		}
	}
	region := cmp.Or(env.Get("AWS_REGION"), env.Get("AWS_DEFAULT_REGION"), value("region"))
	p.Hosts, err = awsHosts(region, cmp.Or(env.Get("AWS_ENDPOINT_URL"), value(endpointKey)), ofServices)
	return p, err
}

func keyText(key *ini.Key) string {
	return strings.Join(append([]string{key.Name() + " = " + key.Value()}, key.NestedValues()...), "\n  ") + "\n"
}

// awsHosts returns those of some endpoints. Unless one is for all services, it adds those of AWS itself.
// A service's endpoint with plain HTTP, such as a local emulator's, is left out, and so gets the placeholder.
func awsHosts(region, forAll string, ofServices []string) (hosts []string, err error) {
	switch {
	case forAll == "" && strings.HasPrefix(region, "cn-"):
		hosts = withPorts([]string{"*.amazonaws.com.cn"})
	case forAll == "":
		hosts = withPorts([]string{"*.amazonaws.com", "*.api.aws"})
	case !strings.HasPrefix(forAll, "https://"):
		return nil, errors.New("its endpoint does not begin with https://, and nd7 signs no request that is sent in the clear")
	}
	for _, endpoint := range append(ofServices, forAll) {
		if !strings.HasPrefix(endpoint, "https://") {
			continue
		}
		u, err := url.Parse(endpoint)
		if err != nil || u.User != nil {
			return nil, errors.New("one of its endpoints is not a plain URL")
		}
		address, err := parseHost(u.Host)
		if err != nil {
			return nil, fmt.Errorf("one of its endpoints: %w", err)
		}
		hosts = append(hosts, address)
		// S3 puts a bucket's name before the endpoint's.
		if host := Short(address); host != address && strings.Contains(host, ".") && net.ParseIP(u.Hostname()) == nil {
			hosts = append(hosts, "*."+address)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts))), nil
}

// readAWS leaves it to the AWS CLI to resolve the profile: its keys, its role, its single sign-on or its own command.
func (from Sources) readAWS(s Spec) ([]Login, error) {
	profile, err := from.AWS.Profile(from.Env, s.Profile)
	if err != nil {
		return nil, err
	}
	args, what := []string{"aws", "configure", "export-credentials"}, ""
	if s.Profile != defaultProfile { // With the flag, the CLI would not take keys from the variables.
		args = append(args, "--profile", s.Profile)
	}
	if command, ok := from.Commands[s.Key]; ok {
		args, what = []string{"/bin/sh", "-c", command}, "its command in the config's secret_commands"
	}
	what = cmp.Or(what, "`"+shellword.Join(args...)+"`, which needs the AWS CLI 2.9 or later,")
	login := &AWSLogin{Settings: profile.Settings}
	login.Env = slices.DeleteFunc(slices.Clone(from.Env), func(entry string) bool { return !isAWSVariable(entry) })
	from.Env = from.Env.Without("AWS_PROFILE", "AWS_DEFAULT_PROFILE").With("AWS_CONFIG_FILE", from.AWS.Config).With("AWS_SHARED_CREDENTIALS_FILE", from.AWS.Credentials)
	for _, file := range []string{from.AWS.Config, from.AWS.Credentials} {
		if from.Writable != nil && from.Writable(file) {
			return nil, fmt.Errorf("the session can write %s, and so choose what runs outside", file)
		}
	}
	out, err := from.run("", args...)
	if err != nil {
		return nil, fmt.Errorf("%s %w; run it outside nd7 to see why", what, err)
	}
	var exported struct {
		AccessKeyID, SecretAccessKey, SessionToken string
		Expiration                                 time.Time
	}
	if json.Unmarshal([]byte(out), &exported) != nil || exported.AccessKeyID == "" || exported.SecretAccessKey == "" {
		return nil, fmt.Errorf("%s did not print credentials in the JSON of a credential_process", what)
	}
	login.KeyID, login.Token, login.Expires = exported.AccessKeyID, exported.SessionToken, exported.Expiration
	keyID := fmt.Sprintf("ND7PLACEHOLDER%.5X", sha256.Sum256([]byte(s.Profile)))
	return []Login{{Hosts: profile.Hosts, Value: exported.SecretAccessKey, Placeholder: keyID, AWS: login}}, nil
}
