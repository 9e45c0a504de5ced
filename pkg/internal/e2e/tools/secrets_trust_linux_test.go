package tools

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

const javaGet = `class Get { public static void main(String[] urls) throws Exception {
	for (String url : urls) {
		var connection = new java.net.URL(url).openConnection();
		connection.setRequestProperty("X-Api-Key", System.getenv("API"));
		connection.getInputStream().transferTo(System.out);
	}
} }`

func TestJavaTrustsTheSessionsCAAndKeepsItsOwn(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		w.Need("java", "keytool")
		f := harness.NewForge(w)
		w.Write("Get.java", javaGet)
		w.Setenv("API="+f.Token, "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1")
		w.Run("java Get.java https://forge.example/user https://plain.example", "--secret", "API@forge.example", "--host", "plain.example").OK().Says(harness.SignedIn, harness.Greeting)

		// Only the JDK's own store has the CA of the other host.
		w.Sh(`mkdir -p ~/jdk/lib/security && keytool -importcert -noprompt -file "$SSL_CERT_FILE" -keystore ~/jdk/lib/security/cacerts -storetype JKS -storepass changeit`).OK()
		w.Sh("env -u SSL_CERT_FILE -u CURL_CA_BUNDLE -u GIT_SSL_CAINFO -u NODE_EXTRA_CA_CERTS JAVA_HOME=~/jdk nd7 run --secret API@forge.example --host plain.example java Get.java https://plain.example").OK().Says(harness.Greeting)
	})
}

func TestPythonsGRPCWorksWithAPlaceholder(t *testing.T) {
	w := newWorkspace(t)
	const python = "/usr/bin/python3"
	if w.Sh(python+" -c 'import grpc'").Code != 0 {
		harness.Skip(t, "python3-grpcio")
	}
	host := "h2." + strings.ToLower(rand.Text()) + ".example"
	w.Online().Sites.HandleFunc(host+"/", func(to http.ResponseWriter, r *http.Request) {
		to.Header().Set("Content-Type", "application/grpc")
		_, _ = io.Copy(to, r.Body)
		_ = http.NewResponseController(to).Flush()
		to.Header().Set(http.TrailerPrefix+"Grpc-Status", map[bool]string{true: "0", false: "16"}[r.Header.Get("Authorization") == "Bearer "+secret])
	})
	w.Setenv("API=" + secret)
	client := fmt.Sprintf(`%s -c 'import grpc, os; print(grpc.secure_channel("%s", grpc.ssl_channel_credentials()).unary_unary("/a/b")(b"echoed", 20, [("authorization", "Bearer " + os.environ["API"])]))'`, python, host)
	w.Sh("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH=$SSL_CERT_FILE " + client).OK().Says("echoed")
	s := w.Start("--secret", "API@"+host)
	s.Command(client).OK().Says("echoed")
	s.Command("unset GRPC_DEFAULT_SSL_ROOTS_FILE_PATH; " + client).Exits(1).Says("certificate verify failed")
}
