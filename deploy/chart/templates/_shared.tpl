{{- define "orientstream.labels" -}}
app.kubernetes.io/name: orientstream
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- /* Kubernetes would take $(NAME) in an argument or a value for a variable. */}}
{{- define "orientstream.literal" -}}
{{- if kindIs "float64" . }}{{ int64 . | quote }}
{{- else }}{{ toString . | replace "$" "$$" | quote }}{{ end }}
{{- end }}

{{- define "orientstream.arguments" -}}
{{- if not (hasPrefix "s3://" .Values.stateDir) }}{{ fail "stateDir must be s3://BUCKET/PREFIX" }}{{ end -}}
{{- if gt (len .Release.Name) 45 }}{{ fail "a release's name may have 45 characters, or its pods' labels get too long" }}{{ end -}}
- /etc/orientstream/topology.yaml
- --json
- --probes=0.0.0.0:8081
- --state-dir
- {{ include "orientstream.literal" .Values.stateDir }}
- --session-timeout
- {{ include "orientstream.literal" .Values.sessionTimeout }}
{{- with .Values.partitions }}
- --partitions
- {{ include "orientstream.literal" . }}
{{- end }}
{{- with .Values.fromSavepoint }}
- --from-savepoint
- {{ include "orientstream.literal" . }}
{{- end }}
{{- range .Values.dropState }}
- --drop-state
- {{ include "orientstream.literal" . }}
{{- end }}
{{- range $name, $value := .Values.params }}
- --set
- {{ printf "\"%s=%s" $name (include "orientstream.literal" $value | trimPrefix "\"") }}
{{- end }}
{{- end }}

{{- define "orientstream.container" -}}
image: {{ required "image must name one that was made with deploy/Dockerfile" .Values.image | quote }}
env:
  - name: POD_NAME
    valueFrom: {fieldRef: {fieldPath: metadata.name}}
  {{- range $name, $value := .Values.env }}
  - name: {{ $name | quote }}
    value: {{ include "orientstream.literal" $value }}
  {{- end }}
{{- with .Values.envSecret }}
envFrom:
  - secretRef: {name: {{ . | quote }}}
{{- end }}
ports:
  - {name: probes, containerPort: 8081}
livenessProbe:
  httpGet: {path: /live, port: probes}
  periodSeconds: 10
  timeoutSeconds: 3
readinessProbe:
  httpGet: {path: /ready, port: probes}
  periodSeconds: 2
  timeoutSeconds: 3
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: manifest, mountPath: /etc/orientstream, readOnly: true}
  - {name: scratch, mountPath: /tmp}
  {{- with .Values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}

{{- define "orientstream.pod" -}}
# On SIGTERM a worker takes a last checkpoint and leaves its group, which it gives up after about 25 seconds.
terminationGracePeriodSeconds: 40
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
volumes:
  - {name: manifest, configMap: {name: {{ .Release.Name | quote }}}}
  - {name: scratch, emptyDir: {}}
  {{- with .Values.volumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end }}
