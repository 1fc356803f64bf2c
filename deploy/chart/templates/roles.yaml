{{- range list "worker" "sidecar" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $.Release.Name }}-{{ . }}
  labels: {{- include "orientstream.labels" $ | nindent 4 }}
  annotations: {{- toYaml $.Values.serviceAccountAnnotations | nindent 4 }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-sidecar
  labels: {{- include "orientstream.labels" . | nindent 4 }}
rules:
  - apiGroups: [apps]
    resources: [statefulsets/scale]
    resourceNames: [{{ .Release.Name }}-worker]
    verbs: [get, patch]
  # To see why one is pending. A list cannot be limited by name.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/resize]
    resourceNames:
      {{- range until (max 1 .Values.maxWorkers | int) }}
      - {{ $.Release.Name }}-worker-{{ . }}
      {{- end }}
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-sidecar
  labels: {{- include "orientstream.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-sidecar}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-sidecar, namespace: {{ .Release.Namespace | quote }}}
