package forge

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/nd7-dev/nd7/pkg/internal/proxy"
	"github.com/nd7-dev/nd7/pkg/internal/sys/lazy"
)

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
	// maxBody bounds a body that is read whole.
	maxBody = 16 << 20
)

var (
	// escapedUnreserved matches the escapes of letters, digits and -._~, which mean the same as those characters.
	escapedUnreserved = lazy.Regexp(`(?i)%(2[de]|3\d|[46][1-9a-f]|[57][\da]|5f|7e)`)
	// override matches the headers from which some servers take a request's method or path.
	override = lazy.Regexp(`(?i)^x[-_](.*method|(original|rewrite)[-_]ur[il])`)
	// ambiguous matches what servers, and the proxies before them, take for different paths.
	ambiguous = lazy.Regexp(`(^|/)\.\.?(/|$)|//|[\\\x00-\x1f]`)
)

// normalise returns the path that a server is likely to route by.
func normalise(raw string) string {
	if end := strings.IndexAny(raw, "#;"); end >= 0 {
		raw = raw[:end]
	}
	return path.Clean("/" + escapedUnreserved().ReplaceAllStringFunc(raw, unescape))
}

// unescape leaves a text as it is if that has a malformed escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (c *call) isRead() bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, c.Method) && c.Header.Get("Upgrade") == ""
}

// checkPlain denies a request whose method, or a write whose path, a server could take for another.
func (c *call) checkPlain() error {
	for name := range c.Header {
		if override().MatchString(name) {
			return c.deny("the header " + name + " would change its method or its path")
		}
	}
	raw := proxy.Path(c.Request)
	switch {
	case c.isRead():
		return nil
	case !strings.HasPrefix(raw, "/") || strings.ContainsAny(raw, "#;") || ambiguous().MatchString(unescape(unescape(raw))):
		return c.deny("its path has a part, such as .. or ;, that servers read in different ways")
	}
	query, err := url.ParseQuery(c.URL.RawQuery)
	if err != nil || query.Has("_method") {
		return c.deny("its query is malformed, or would change its method")
	}
	return nil
}

func (c *call) contentType() string {
	name, _, _ := mime.ParseMediaType(strings.Join(c.Header["Content-Type"], ","))
	return name
}

// readCloser is a body that is read from elsewhere than it is closed.
type readCloser struct {
	io.Reader
	io.Closer
}

// decodeBody takes the compression off the body, so that the server gets the bytes that nd7 reads.
func (c *call) decodeBody() error {
	if c.Body == nil {
		c.Body = http.NoBody
	}
	switch strings.Join(c.Header["Content-Encoding"], ",") {
	case "", "identity":
		return nil
	case "gzip":
		plain, err := gzip.NewReader(c.Body)
		if err != nil {
			return c.deny("its body is not gzip, as it says")
		}
		c.Header.Del("Content-Encoding")
		c.Body, c.ContentLength = readCloser{plain, c.Body}, -1
		return nil
	}
	return c.deny("nd7 cannot decode its Content-Encoding")
}

// peek lets a parser read up to maxBody of the body, and leaves the body whole. It returns what was read.
func (c *call) peek(parse func(io.Reader) error) ([]byte, error) {
	if err := c.decodeBody(); err != nil {
		return nil, err
	}
	var read bytes.Buffer
	err := parse(io.TeeReader(io.LimitReader(c.Body, maxBody), &read))
	if read.Len() > 0 {
		c.Body = readCloser{io.MultiReader(bytes.NewReader(read.Bytes()), c.Body), c.Body}
	}
	switch {
	case read.Len() == maxBody:
		return nil, c.deny(fmt.Sprintf("nd7 reads at most %d MiB of a request", maxBody>>20))
	case err != nil:
		return nil, c.deny("its body is malformed: " + err.Error())
	}
	return read.Bytes(), nil
}

// readBody returns the body up to a limit, and leaves it whole. With maxBody it returns all of it, or fails.
func (c *call) readBody(limit int64) ([]byte, error) {
	return c.peek(func(body io.Reader) error {
		_, err := io.Copy(io.Discard, io.LimitReader(body, limit))
		return err
	})
}

// object is a JSON object as encoding/json decodes it.
type object = map[string]any

func decodeObject(text []byte) (o object, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return o, json.Valid(text) && decoder.Decode(&o) == nil && o != nil
}

// only returns an object without its other keys.
func only(o object, keys ...string) object {
	maps.DeleteFunc(o, func(key string, _ any) bool { return !slices.Contains(keys, key) })
	return o
}

func encode[T object | string](value T) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It has been decoded, so it can be encoded.
	return bytes.TrimSpace(text.Bytes())
}

// readObject returns the body, which must be a JSON object.
func (c *call) readObject() (object, error) {
	text, err := c.readBody(maxBody)
	if err != nil {
		return nil, err
	}
	o, ok := decodeObject(text)
	if !ok {
		return nil, c.deny("its body is not one JSON object")
	}
	return o, nil
}

// writeObject makes an object the body. The server then cannot read a repeated key, or the type of the body, otherwise than nd7 has.
func (c *call) writeObject(o object, contentType string) []byte {
	text := encode(o)
	proxy.SetBody(c.Request, text)
	c.Header.Set("Content-Type", contentType)
	return text
}

// field is a value anywhere in a request, with the name of the nearest key above it.
type field struct{ name, text string }

type fields []field

func (all *fields) add(name string, value any) {
	switch value := value.(type) {
	case nil:
	case object:
		for key, member := range value {
			all.add(key, member)
		}
	case []any:
		for _, item := range value {
			all.add(name, item)
		}
	default:
		*all = append(*all, field{name, fmt.Sprint(value)})
	}
}

func (all *fields) addForm(values url.Values) {
	for name, texts := range values {
		for _, text := range texts {
			all.add(strings.Trim(name, "[] "), text)
		}
	}
}

// named ignores case, as some servers do.
func (all fields) named(name string) (texts []string) {
	for _, f := range all {
		if strings.EqualFold(f.name, name) {
			texts = append(texts, f.text)
		}
	}
	return texts
}

// unusual returns what keeps a write with some fields from being routine, or "".
func (a *api) unusual(all fields) string {
	for name, allowed := range a.Only {
		for _, text := range all.named(name) {
			if !slices.Contains(allowed, text) {
				return fmt.Sprintf("with the %s %.40q", name, text)
			}
		}
	}
	var commands []string
	for _, f := range all {
		if a.Commands != nil {
			commands = append(commands, a.Commands.FindAllString(strings.ReplaceAll(f.text, "\r", ""), -1)...)
		}
	}
	if commands == nil {
		return ""
	}
	words := strings.Fields(strings.ReplaceAll(strings.Join(commands, " "), ">", " "))
	return "with the command " + excerpt(strings.Join(slices.Compact(slices.Sorted(slices.Values(words))), " "))
}
