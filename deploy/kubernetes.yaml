# Servers and ingest over a shared Redis. docs/operations.md lists what the secret `graphkin` must hold.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: graphkin-serve
---
# The console's Jobs page shows the namespace's quota.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: graphkin-serve
rules:
  - { apiGroups: [""], resources: [resourcequotas], verbs: [list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: graphkin-serve
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: graphkin-serve }
subjects:
  - { kind: ServiceAccount, name: graphkin-serve }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graphkin-serve
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: { app: graphkin-serve }
  template:
    metadata:
      labels: { app: graphkin-serve }
    spec:
      serviceAccountName: graphkin-serve
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: serve
          image: graphkin:0.1.0
          args: [serve, --host, 0.0.0.0, --allow-host, "graphkin,localhost"]
          envFrom:
            - secretRef: { name: graphkin }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: grpc, containerPort: 50051 }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 4Gi }
          # The ports open once every live model is loaded and warm.
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
---
apiVersion: v1
kind: Service
metadata:
  name: graphkin
spec:
  selector: { app: graphkin-serve }
  ports:
    - { name: http, port: 8080, targetPort: http }
    - { name: grpc, port: 50051, targetPort: grpc }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graphkin-ingest
spec:
  replicas: 1
  selector:
    matchLabels: { app: graphkin-ingest }
  template:
    metadata:
      labels: { app: graphkin-ingest }
    spec:
      securityContext: { runAsNonRoot: true, runAsUser: 1000 }
      containers:
        - name: ingest
          image: graphkin:0.1.0
          args: [ingest, --topic, updates, --metrics-host, 0.0.0.0, --metrics-port, "9090"]
          envFrom:
            - secretRef: { name: graphkin }
          ports:
            - { name: metrics, containerPort: 9090 }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 6
