# A StatefulSet, since its pods have names that a role can be limited to. Their state is in the bucket.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "orientstream.labels" . | nindent 4 }}
spec:
  # `replicas` is the sidecar's, and an upgrade must not reset it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "orientstream.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels: {{- include "orientstream.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
      annotations:
        checksum/manifest: {{ sha256sum .Values.manifest }}
    spec:
      serviceAccountName: {{ .Release.Name }}-worker
      automountServiceAccountToken: false
      {{- include "orientstream.pod" . | nindent 6 }}
      nodeSelector: {{- toYaml .Values.worker.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.worker.tolerations | nindent 8 }}
      containers:
        - name: worker
          args:
            - worker
            - --name=$(POD_NAME)
            {{- include "orientstream.arguments" . | nindent 12 }}
          resources: {{- toYaml .Values.worker.resources | nindent 12 }}
          {{- include "orientstream.container" . | nindent 10 }}
