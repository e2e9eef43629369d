rules:
  self-repository:
    disable: true # it asks for `uses: $/...`, which actionlint 1.7.12 rejects
