version: 1
datasets:
  normals:
    provenance:
      publisher: unknown
      license: unknown
      attribution: unknown
      homepage: file:normals.csv
      stability: unknown
    schemas:
      normals:
        format: csv
        mode: exact
        fields:
        - name: month
          type: int64
          nullable: false
        - name: fail_min
          type: int64
          nullable: false
        - name: fail_max
          type: int64
          nullable: false
        fingerprint: 2f92fa73020ba26f8635c84f922d21ea75507d4020ae55f05b8d05577fd7bd5f
    artifacts:
      normals:
        url: file:normals.csv
        size_bytes: 33
        sha256: 422a2324abab70e3b578280f1756a56ee0433b9e72ce6113d0a9ddbb4a71dca7
        objects:
        - name: normals.csv
          size_bytes: 33
          sha256: 422a2324abab70e3b578280f1756a56ee0433b9e72ce6113d0a9ddbb4a71dca7
          schema: normals
    scales:
      tiny:
        artifacts:
        - normals
      small:
        artifacts:
        - normals
      medium:
        artifacts:
        - normals
