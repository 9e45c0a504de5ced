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
