package tools

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/nd7-dev/nd7/pkg/internal/e2e/harness"
)

// useCluster writes a kubeconfig for a server that has no pods, and returns that server's port.
func useCluster(w *harness.Workspace, kubeconfig string) (port string) {
	useTools(w, "kubectl")
	answers := map[string]string{
		"/api":                            `{"kind": "APIVersions", "versions": ["v1"]}`,
		"/apis":                           `{"kind": "APIGroupList", "groups": []}`,
		"/api/v1":                         `{"kind": "APIResourceList", "groupVersion": "v1", "resources": [{"name": "pods", "kind": "Pod", "namespaced": true, "verbs": ["list"]}]}`,
		"/api/v1/namespaces/default/pods": `{"kind": "PodList", "apiVersion": "v1", "items": []}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(to http.ResponseWriter, r *http.Request) {
		to.Header().Set("Content-Type", "application/json")
		fmt.Fprint(to, answers[r.URL.Path])
	}))
	w.T.Cleanup(server.Close)
	w.Write(kubeconfig, "current-context: dev\ncontexts: [{name: dev, context: {cluster: dev}}]\nclusters: [{name: dev, cluster: {server: '"+server.URL+"'}}]\n")
	return harness.Port(server.Listener.Addr().String())
}

const (
	kubeHint = "nd7 hides the Kubernetes clusters"
	noPods   = "No resources found"
)

func TestKubectlWithoutItsLoginBringsAHint(t *testing.T) {
	// nd7 suggests a port only if the user has a server there. The session has a loopback of its own, and never reaches this one.
	if decoy, err := net.Listen("tcp", "127.0.0.1:8080"); err == nil {
		t.Cleanup(func() { decoy.Close() })
	}
	w := newWorkspace(t)
	port := useCluster(w, "~/.kube/config")
	w.Sh("kubectl get pods").OK().Says(noPods)
	w.Write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}}")
	s := w.Start("--connect", port)
	hint := s.RunWithHook("kubectl get pods").Says(kubeHint).Lacks("8080")
	for _, script := range []string{"kubectl apply -f pod.yaml", "kubectl --context dev get pods", "kubectl config current-context", "kubectl config use-context dev"} {
		s.RunWithHook(script).Prints(hint.Out)
	}
	w.ND7("approve").OK().Says("no request is pending")

	w.Sh("mv ~/.kube/config ~/outside").OK()
	s.RunWithHook("kubectl get pods").Prints(hint.Out)
	w.Sh("mv ~/outside/config ~/.kube").OK()

	s.RetryAfterSuggestion("kubectl get pods", "--read "+w.Path("~/.kube")).Says(noPods)
	s.End().Lacks("8080")
}

func TestTheHintForKubectlFollowsKUBECONFIG(t *testing.T) {
	harness.EachMode(t, func(w *harness.Workspace) {
		port := useCluster(w, "~/clusters/dev")
		w.Setenv("KUBECONFIG=" + w.Path("~/clusters/dev"))
		w.Start("--connect", port).RetryAfterSuggestion("kubectl get pods", "--read "+w.Path("~/clusters/dev")).Says(noPods)
	})
}
