package secret

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/sys/environ"
)

func awsFiles(t *testing.T, config string) AWSFiles {
	files := AWSFiles{filepath.Join(t.TempDir(), "config"), "/missing"}
	if err := os.WriteFile(files.Config, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return files
}

const awsConfig = `# a comment
[default]
region = cn-north-1

[profile  dev] ; a comment
Region=eu-west-1
aws_secret_access_key = made-up
credential_process = vault "a b" --token=made-up
s3 =
    addressing_style = path
    max_concurrent_requests = 4
output = json
services = local

[services local]
s3 =
  endpoint_url = https://store.example:9000/
dynamodb =
  endpoint_url = http://localhost:8000

[profile r2]
endpoint_url = https://account.r2.example
`

func TestAProfileGivesItsHostsAndOnlyItsHarmlessSettings(t *testing.T) {
	for name, want := range map[string]string{
		"default": "[*.amazonaws.com.cn:443] [default]\nregion = cn-north-1\n",
		"r2":      "[*.account.r2.example:443 account.r2.example:443] [profile r2]\nendpoint_url = https://account.r2.example\n",
		"absent":  "[*.amazonaws.com:443 *.api.aws:443] [profile absent]\n",
		"dev": "[*.amazonaws.com:443 *.api.aws:443 store.example:9000] [profile dev]\nregion = eu-west-1\noutput = json\ns3 = \n  addressing_style = path\n  max_concurrent_requests = 4\n" +
			"services = dev\n[services dev]\ns3 = \n  endpoint_url = https://store.example:9000/\ndynamodb = \n  endpoint_url = http://localhost:8000\n",
	} {
		for _, config := range []string{awsConfig, "\ufeff" + strings.ReplaceAll(awsConfig, "\n", "\r\n")} {
			p, err := awsFiles(t, config).Profile(nil, name)
			if got := fmt.Sprint(p.Hosts, " ", p.Settings); got != want || err != nil {
				t.Errorf("%s: got %q and %v, want %q", name, got, err, want)
			}
		}
	}
}

func FuzzAWSProfile(f *testing.F) {
	f.Add(awsConfig, "https://[::1]:9000")
	f.Fuzz(func(t *testing.T, config, endpoint string) {
		p, _ := awsFiles(t, config).Profile(environ.Env{"AWS_ENDPOINT_URL_S3=" + endpoint}, "dev")
		for _, address := range p.Hosts {
			if host, port, err := net.SplitHostPort(address); err != nil || (strings.Contains(host, "*") && (port != httpsPort || strings.Count(host, ".") < 2)) {
				t.Errorf("got the host %q", address)
			}
		}
	})
}
