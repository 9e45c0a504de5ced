# The actions of STS and IAM that are refused, because they make or set a credential.
minting:
  - AssumeRole
  - AssumeRoleWithSAML
  - AssumeRoleWithWebIdentity
  - AssumeRoot
  - GetDelegatedAccessToken
  - GetFederationToken
  - GetSessionToken
  - GetWebIdentityToken
  - ChangePassword
  - CreateAccessKey
  - CreateLoginProfile
  - CreateServiceSpecificCredential
  - CreateVirtualMFADevice
  - EnableMFADevice
  - ResetServiceSpecificCredential
  - SendDelegationToken
  - UpdateLoginProfile
  - UploadSigningCertificate
  - UploadSSHPublicKey

# Making credentials is the purpose of STS, so these are its only actions that are allowed.
sts: [DecodeAuthorizationMessage, GetAccessKeyInfo, GetCallerIdentity]

# These hosts take no signature: clusters, registries and your own servers. Many have a CA of their own, so the proxy leaves their TLS alone.
unsigned: ["*.eks.amazonaws.com", "*.eks-cluster.*", "*.dkr.ecr.*", "*.dkr-ecr.*", "*.d.codeartifact.*", "*.elb.*", "*.compute.amazonaws.com", "*.compute-1.amazonaws.com"]
