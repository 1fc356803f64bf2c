# Required. An image made with deploy/Dockerfile.
image: ""
imagePullSecrets: []

# Required. The topology's manifest: --set-file manifest=topology.yaml
manifest: ""
# Values for the manifest's params. Here and in `env`, quote all but booleans and small whole numbers, or Helm changes them.
params: {}

# Required. s3://BUCKET/PREFIX
stateDir: ""
# A Secret whose keys become environment variables: AWS_ACCESS_KEY_ID, and whatever the manifest takes from there.
envSecret: ""
env: {}

# The first worker begins with these. They can change only after `cluster drain`.
partitions: null
fromSavepoint: ""
dropState: []

sessionTimeout: 10s
# The sidecar may resize this many pods. Keep it at or above the manifest's tuning.limits.workers.
maxWorkers: 16

# Of both service accounts, such as a cloud role that grants the bucket.
serviceAccountAnnotations: {}

worker:
  # The limits are each worker's machine. The sidecar moves the requests within them.
  resources:
    requests: {cpu: 1, memory: 256Mi}
    limits: {cpu: 4, memory: 2Gi}
  nodeSelector: {}
  tolerations: []

sidecar:
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}

# For files that the manifest names, such as certificates and tables. Workers and the sidecar get them alike.
volumes: []
volumeMounts: []
