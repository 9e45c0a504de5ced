package sigv4

import (
	"fmt"
	"html"
	"net/http"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
)

// Refuse answers AccessDenied, in the protocol of the request's service. No SDK tries that again.
func (s *Signer) Refuse(r *http.Request, text string) *http.Response {
	sc, signed := parseScope(r.Header["Authorization"])
	var frame string
	switch {
	case sc.isS3(), !signed:
		frame = "%s"
	case sc.service == "ec2":
		frame = "<Response><Errors>%s</Errors></Response>"
	case strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded"):
		frame = "<ErrorResponse>%s</ErrorResponse>"
	default:
		response := proxy.Forbidden(text)
		response.Header.Set("X-Amzn-Errortype", "AccessDenied")
		return response
	}
	failure := "<Error><Code>AccessDenied</Code><Message>" + html.EscapeString(text) + "</Message></Error>"
	return proxy.Response(http.StatusForbidden, "text/xml", fmt.Appendf(nil, frame, failure))
}
