package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// node is an object of openapi.json.
type node map[string]any

var description = func() (root node) {
	must(0, json.Unmarshal([]byte(openAPI), &root))
	return root
}()

// at follows some keys, and the references on the way. It returns nil if one is missing.
func (n node) at(keys ...string) node {
	for _, key := range keys {
		n, _ = n[key].(map[string]any)
		if reference, ok := n["$ref"].(string); ok {
			n = description.at(strings.Split(reference, "/")[1:]...)
		}
	}
	return n
}

// check reports where a value is not as a schema says. Unlike JSON Schema, it allows no field that is left out of one.
func (n node) check(value any) error {
	kind := map[reflect.Kind]string{reflect.Map: "object", reflect.Slice: "array", reflect.String: "string", reflect.Float64: "integer"}[reflect.ValueOf(value).Kind()]
	switch {
	case n == nil || n["type"] != nil && n["type"] != kind:
		return fmt.Errorf("%.100v is not described", value)
	case n["items"] != nil:
		for _, item := range value.([]any) {
			if err := n.at("items").check(item); err != nil {
				return err
			}
		}
	case n["properties"] != nil:
		fields := value.(map[string]any)
		for _, name := range n["required"].([]any) {
			if fields[name.(string)] == nil {
				return fmt.Errorf("%s is missing", name)
			}
		}
		for name, field := range fields {
			if err := n.at("properties", name).check(field); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// checkDescribed holds an answer to openapi.json, if that has its request.
func (f *fixture) checkDescribed(request *http.Request, a answer) {
	f.Helper()
	path := request.URL.Path
	if strings.HasPrefix(path, "/streams/") {
		path = "/streams/{name}"
	}
	responses, status := description.at("paths", path, strings.ToLower(request.Method), "responses"), strconv.Itoa(a.status)
	if responses == nil {
		return
	} else if a.status >= http.StatusInternalServerError {
		status = "default"
	}
	mediaType, _, _ := mime.ParseMediaType(a.header.Get("Content-Type"))
	var value any = a.body
	var err error
	if mediaType == jsonType {
		err = json.Unmarshal([]byte(a.body), &value)
	}
	if err = cmp.Or(err, responses.at(status, "content", mediaType, "schema").check(value)); err != nil {
		f.Errorf("%s gave %s with %s, unlike openapi.json: %v", path, status, mediaType, err)
	}
	for name := range a.header {
		if strings.HasPrefix(name, "Streamsql-") && responses.at(status, "headers", name) == nil {
			f.Errorf("%s gave the header %s, unlike openapi.json", path, name)
		}
	}
}

func TestOpenAPIHasEachRoute(t *testing.T) {
	var described, served []string
	for path := range description.at("paths") {
		for method := range description.at("paths", path) {
			described = append(described, fmt.Sprint(method, path, description.at("paths", path, method)["security"] != nil))
		}
	}
	for _, r := range routes {
		served = append(served, fmt.Sprint(strings.ToLower(r.method), r.path, r.isPublic))
	}
	slices.Sort(described)
	if slices.Sort(served); !slices.Equal(described, served) {
		t.Errorf("it has %q, and the server %q", described, served)
	}
}

func TestTheExamplesOfOpenAPIWork(t *testing.T) {
	f := start(t)
	f.want(f.do("GET /openapi.json", ""), openAPI)
	for path, line := range map[string]string{"/sql": "POST /sql", "/streams/{name}": "POST /streams/bid"} {
		operation := description.at("paths", path, "post")
		for mediaType := range operation.at("requestBody", "content") {
			example := operation.at("requestBody", "content", mediaType)["example"]
			body, isText := example.(string)
			if !isText {
				body = toJSON(example)
			}
			for accept := range maps.Keys(operation.at("responses", "200", "content")) {
				if a := f.do(line, body, "Content-Type: "+mediaType, "Accept: "+accept); a.status != http.StatusOK || !strings.HasPrefix(a.header.Get("Content-Type"), accept) {
					t.Errorf("%s with %s for %s gave %d with %s", line, mediaType, accept, a.status, a.body)
				}
			}
		}
	}
	f.wantBest("lamp,20,4\n")
}
