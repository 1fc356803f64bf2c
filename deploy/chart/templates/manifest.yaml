apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{- include "orientstream.labels" . | nindent 4 }}
data:
  topology.yaml: {{ required "give the topology with --set-file manifest=FILE" .Values.manifest | toJson }}
