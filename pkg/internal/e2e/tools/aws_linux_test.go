package tools

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// cloud is SeaweedFS, which checks each signature, under the names of S3 and IAM in a region of its own.
type cloud struct {
	*harness.Workspace
	region string
	// identityCalls counts the requests that have reached STS or IAM.
	identityCalls atomic.Int32
}

// keysOf returns the lines of a credentials file for an identity of the cloud: writer, or reader.
func keysOf(identity string) string {
	return "aws_access_key_id = " + identity + "\naws_secret_access_key = " + identity + "-" + secret + "\n"
}

// s3Port is the first of the server's. They lie below those that the kernel hands out to the other tests.
const s3Port = 18300

func startCloud(w *harness.Workspace) *cloud {
	useTools(w, "aws", "weed", "unshare")
	c := &cloud{Workspace: w, region: "test-" + strings.ToLower(rand.Text()[:8]) + "-1"}
	identity := func(name, actions string) string {
		return fmt.Sprintf(`{"name": %q, "credentials": [{"accessKey": %[1]q, "secretKey": "%[1]s-%s"}], "actions": [%s]}`, name, secret, actions)
	}
	config := w.Write("~/.ssh/s3.json", `{"identities": [`+identity("writer", `"Admin"`)+","+identity("reader", `"Read", "List"`)+"]}")
	domain := "s3." + c.region + ".amazonaws.com"
	args := []string{"server", "-s3", "-ip=127.0.0.1", "-dir=" + w.Mkdir("~/outside/s3"), "-s3.config=" + config, "-s3.domainName=" + domain, "-s3.port.iceberg=0",
		"-master.raftHashicorp", "-master.electionTimeout=100ms", "-master.heartbeatInterval=50ms", "-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0", "-volume.max=20"}
	for i, part := range []string{"s3", "filer", "master", "volume"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, s3Port+i), fmt.Sprintf("-%s.port.grpc=%d", part, s3Port+10+i))
	}
	// It puts sockets with fixed names in /tmp, so it gets a /tmp of its own.
	server := `exec unshare -rm sh -c 'mount -t tmpfs none /tmp && exec weed "$@"' weed "$@" > ~/outside/s3.log 2>&1`
	w.Background("/bin/sh", append([]string{"-c", server, "sh"}, args...)...)
	w.T.Cleanup(func() {
		if w.T.Failed() {
			w.T.Log(w.Sh("tail -n 20 ~/outside/s3.log").Out)
		}
	})
	address := fmt.Sprint("127.0.0.1:", s3Port)
	front := &httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host = "http", address
	}}
	sites := w.Online().Sites
	sites.Handle(domain+"/", front)
	sites.Handle("bucket."+domain+"/", front)
	sites.HandleFunc("sts."+c.region+".amazonaws.com/", func(to http.ResponseWriter, r *http.Request) {
		c.identityCalls.Add(1)
		front.ServeHTTP(to, r)
	})
	w.Eventually("the S3 server answers", func() bool {
		response, err := http.Get("http://" + address + "/status")
		return err == nil && response.Body.Close() == nil
	})
	w.Setenv("AWS_EC2_METADATA_DISABLED=true")
	w.Write("~/.aws/credentials", "[dev]\n"+keysOf("writer")+"[default]\n"+keysOf("reader"))
	w.Write("~/.aws/config", "[default]\nregion = "+c.region+"\n[profile dev]\nregion = "+c.region+"\nca_bundle = "+strings.TrimSpace(w.Sh("echo $SSL_CERT_FILE").Out)+"\ns3 =\n  multipart_threshold = 6MB\n")
	w.Sh("aws --profile dev s3 mb s3://bucket").OK()
	return c
}

func TestTheAWSCLIUsesOneProfileWithoutItsKeys(t *testing.T) {
	c := startCloud(newWorkspace(t))
	c.Sh(`mkdir up; head -c 17000000 /dev/urandom > up/large; echo text > 'up/a b+c%2F^é.txt'; touch up/empty`).OK()
	s := c.Start()
	s.RetryAfterSuggestion("aws --profile dev s3 ls", "--secret aws:dev").Says("bucket")
	s.Command("aws s3 sync --quiet up s3://bucket/up && aws s3 sync --quiet s3://bucket/up down && diff -r up down && aws s3 rm --quiet s3://bucket/up/large").OK()
	s.Command(`cat "$AWS_CONFIG_FILE" "$AWS_SHARED_CREDENTIALS_FILE" ~/.aws/*; env; aws configure export-credentials`).Says("ND7PLACEHOLDER", "multipart_threshold").Lacks(secret)
	s.RunWithHook("aws --profile other s3 ls").Says("--secret aws:other")

	sts := " --endpoint-url https://sts." + c.region + ".amazonaws.com"
	s.Command("aws sts get-session-token").Says("AccessDenied", "nd7 refused to call sts:GetSessionToken")
	s.Command("aws iam create-access-key --user-name writer" + sts).Says("nd7 refused to call iam:CreateAccessKey")
	s.Command("AWS_ACCESS_KEY_ID=foreign AWS_SECRET_ACCESS_KEY=key aws s3 ls").Says("a credential that nd7 has not given")
	s.Command(`curl -sS "$(aws s3 presign s3://bucket/up/empty)"`).Says("presigned")
	if calls := c.identityCalls.Load(); calls != 0 {
		t.Errorf("%d refused calls have reached the server", calls)
	}
	s.Command("aws iam list-users" + sts).OK().Says("Users")
	s.Command("curl -sSv https://cluster.eks.amazonaws.com").OK().Says("issuer: CN=made-up CA")
	s.End().Lacks(secret)
	c.Sh("grep -rla " + secret + " ~/.nd7").Exits(1)

	// The server does check signatures, and the profile's rights are the limit.
	c.Run("aws s3 ls s3://bucket/up/ && aws s3 rm s3://bucket/up/empty", "--reduced", "--secret", "aws:default").Exits(1).Says("empty", "AccessDenied")
	c.Write("~/.aws/credentials", "[dev]\naws_access_key_id = writer\naws_secret_access_key = wrong\n")
	c.Run("aws s3 ls", "--secret", "aws:dev").Says("SignatureDoesNotMatch")

	// The profile's own command prints credentials that have all but expired, so each request renews them.
	c.Write("~/.aws/credentials", "")
	c.Sh(`aws configure --profile dev set credential_process "sh $HOME/.aws/process"`).OK()
	setIdentity := func(name string) {
		c.Write("~/.aws/process", fmt.Sprintf(`echo '{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "%[1]s-%s", "Expiration": "'$(date -u -d '+30 seconds' +%%FT%%TZ)'"}'`, name, secret))
	}
	setIdentity("reader")
	s = c.Start("--secret", "aws:dev")
	s.Command("aws s3 rm s3://bucket/up/empty").Exits(1).Says("AccessDenied")
	setIdentity("writer")
	s.Command("aws s3 rm s3://bucket/up/empty").OK()
}

func TestAnAWSProfileThatCannotBeServedSaysWhy(t *testing.T) {
	w := newWorkspace(t)
	useTools(w, "aws")
	w.Setenv("AWS_EC2_METADATA_DISABLED=true")
	w.Run("true", "--secret", "aws:dev").Fails(125, "has a line that is neither").Lacks(secret)
	w.Write("~/.aws/credentials", "[dev]\n"+keysOf("writer"))
	w.Run("true", "--secret", "aws:absent").Fails(125, "`aws configure export-credentials --profile absent`")
	w.Run("true", "--secret", "aws:dev", "--network", "off").Fails(125, "the network is off")
	w.Sh("AWS_ENDPOINT_URL=http://localhost:9000 nd7 run --secret aws:dev true").Fails(125, "does not begin with https://")
	w.Write("config", "[profile dev]\ncredential_process = touch "+w.Path("~/ran")+"\n")
	w.Sh("AWS_CONFIG_FILE=config nd7 run --secret aws:dev true").Fails(125, "the session can write")
	w.Absent("~/ran")
	w.Sh("AWS_ACCESS_KEY_ID=id AWS_SECRET_ACCESS_KEY=" + secret + " nd7 run --secret aws:default sh -c 'env; aws configure export-credentials'").OK().Says(`"AccessKeyId": "ND7`).Lacks(secret)
}
