# A study as a KubeRay job, whose cluster grows from no GPU worker to four. IMAGE is built from the
# Dockerfile beside this file. The secret `d2tctl-bucket` has the bucket's AWS_ variables. Only the
# head needs it, since the run passes them on to its workers.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: main-table
spec:
  # The 48 trials make four cohorts, and each cohort asks for a GPU.
  entrypoint: >-
    d2tctl study run main_table --address auto --results s3://BUCKET/d2tctl --device cuda --cohort 12
  shutdownAfterJobFinishes: true
  backoffLimit: 3 # Each new try goes on from the store.
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: { mode: token } # Ray 2.61 does not start without a token.
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: { num-cpus: "0", object-store-memory: "100000000" }
      template:
        spec:
          containers:
            - name: head
              image: IMAGE
              resources: { limits: { cpu: 2, memory: 8Gi } }
              envFrom:
                - secretRef: { name: d2tctl-bucket }
    workerGroupSpecs:
      - groupName: gpus
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: { object-store-memory: "100000000" }
        template:
          spec:
            containers:
              - name: worker
                image: IMAGE
                resources: { limits: { cpu: 4, memory: 16Gi, nvidia.com/gpu: 1 } }
