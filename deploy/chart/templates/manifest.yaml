{{- if not (contains ":" .Values.manifest) }}{{ fail "give the topology with --set-file manifest=FILE" }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "orientstream.labels" . | nindent 4 }}
data:
  topology.yaml: {{ .Values.manifest | toJson }}
